-- A loop over an array goes on correctly when a callee grows it, empties it or changes its elements' type.
local function sum(list, visit)
  local total = 0
  for i = 1, 3000 do
    total = total + (list[i % 8 + 1] or -1)
    visit(list, i)
  end
  return total
end
local function at(moment, change) return function(list, i) if i == moment then change(list) end end end
local function fresh() return { 1, 2, 3, 4, 5, 6, 7, 8 } end
print(sum(fresh(), at(0, print)))
print(sum(fresh(), at(2000, function(list) for i = 1, 500 do list[i] = i * 2 end; collectgarbage() end)))
print(sum(fresh(), at(2000, function(list) for i = 8, 1, -1 do list[i] = nil end; list.key = 1 end)))
print(sum(fresh(), at(2000, function(list) list[3] = 0.5 end)))
print(sum(fresh(), at(2000, function(list) list[8] = nil; setmetatable(list, { __index = { [8] = 100 } }) end)))
