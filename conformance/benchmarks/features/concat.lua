-- Short concatenations, and strings grown piece by piece.
local length = 0
local N = 8000
for round = 1, N do
  local line = ""
  for i = 1, 200 do line = line .. "item" .. i .. "," end
  length = length + #line
  for i = 1, 100 do
    local key = "user:" .. round .. ":" .. i
    length = length + #("<" .. key .. ">")
  end
end
print(length)
