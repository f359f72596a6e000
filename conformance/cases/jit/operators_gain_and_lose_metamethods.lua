-- Equality, length, calls and stores on a hot object follow metamethods that come and go.
local Meta = {}
local a, b = setmetatable({ 1 }, Meta), setmetatable({ 2 }, Meta)
local function score()
  local total = 0
  for _ = 1, 1000 do
    a.scratch = 1
    total = total + (a == b and 1 or 0) + #a * 10 + (rawget(a, "scratch") or 0) * 100
    a.scratch = nil
  end
  return total
end
print(score())
for _, event in ipairs { "__eq", "__len", "__newindex" } do
  Meta[event] = function() return 2 end
  print(event, score())
  Meta[event] = nil
  print(score())
end
