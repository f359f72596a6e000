-- The length of a `table` is an integer, whatever __len returns. Other lengths are left alone.
local function sized(length) return setmetatable({}, { __len = function() return length end }) end
local function typed(t: table) return #t end
local function plain(t) return #t end
local sum: integer = #{ 1, 2 }
for k = 1, 3000 do sum = sum + typed(sized(k + 0.0)) end
print(sum, typed(sized(2.0)), plain(sized(2.0)), plain(sized "long"))
print(select(2, pcall(typed, sized(2.5))):match "integer expected")
