-- The table library converts what it stores in an array, and a refusal leaves the elements where they were.
local function show(list, ...) print(table.concat(list, " "), ...) end
local dynamic: integer[] = { 3, 1, 2 }
show(dynamic, pcall(table.insert, dynamic, 1, 0.5))
show(dynamic, pcall(table.insert, dynamic, 1, 4.0))
show(dynamic, pcall(table.remove, dynamic))
table.move(dynamic, 1, 2, 5)
show(dynamic, pcall(table.move, dynamic, 1, 1, 9))
show(dynamic, pcall(table.concat, dynamic, "", 6, 7))

local fixed = table.move({ 2.5, -1, 9, -7.5, 0 }, 1, 5, 1, table.numarray(5))
show(fixed, pcall(table.insert, fixed, 1, 1))
table.sort(table.slice(fixed, 2, 3))
show(fixed)
local proxy = setmetatable({}, { __index = function(_, index) return index * 10 end })
show(table.move(proxy, 1, 2, 4, fixed))
