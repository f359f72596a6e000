-- A traversal keeps its place through cleared fields, nested traversals and a change of value type.
local function total_of(t, clear)
  local total, count = 0, 0
  for key, value in pairs(t) do
    for _ in next, t do count = count + 1; break end
    total = total + value
    if clear then t[key] = nil end
  end
  return total, count, next(t) == nil
end
local function mixed(odd_one)
  local t = { 1, 2, 3, a = 4, b = 5, [100] = 6, [2.5] = 7, [true] = 8 }
  if odd_one then t[odd_one] = 0.5 end
  return t
end
local usual = mixed()
for _ = 1, 500 do total_of(usual) end
for _, key in ipairs { 2, "b", 100, "new" } do print(total_of(mixed(key))) end
print(total_of(mixed("a"), true))
print(total_of({}))
