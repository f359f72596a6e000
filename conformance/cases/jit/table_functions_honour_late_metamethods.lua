-- ipairs, pairs, insert, remove and unpack, hot on plain lists, go through metamethods when given a proxy.
local function exercise(list)
  table.insert(list, 4)
  table.insert(list, 1, 0)
  local total = 0
  for i, value in ipairs(list) do total = total + i * value end
  for _, value in pairs(list) do total = total + value end
  return total, table.remove(list), table.remove(list, 1), table.unpack(list)
end
local plain = { 1, 2, 3 }
for _ = 1, 2000 do exercise(plain) end
print(exercise(plain))
local store = { 5, 6, 7 }
print(exercise(setmetatable({}, {
  __index = store, __newindex = store,
  __len = function() return #store end,
  __pairs = function() return ipairs { 100 } end,
})))
print(exercise(setmetatable(plain, { __index = function(_, i) return i == 6 and 1000 or nil end })))
