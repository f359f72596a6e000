local step = ipairs({})
local function counts()
  local list = { "only" }
  return select("#", step(list, 0)), select("#", step(list, 1))
end
for _ = 1, 300 do counts() end
print(counts())
