-- Each `setmetatable(o, { __index = C })` makes a metatable of its own, which can be changed alone.
local Class, Other = {}, {}
function Class:name() return "class" end
function Other:name() return "other" end
local function new() return setmetatable({}, { __index = Class }) end
local function letters(object) return #object:name() + #new():name() end
local total = 0
for _ = 1, 3000 do total = total + letters(new()) end
local a, b = new(), new()
print(total, getmetatable(a) == getmetatable(a), getmetatable(a) == getmetatable(b))
getmetatable(a).__index = Other
getmetatable(b).__len = function() return 7 end
print(a:name(), b:name(), new():name(), #a, #b, #new())
local c = setmetatable({}, getmetatable(b))
getmetatable(c).__index = Other
print(b:name(), c:name(), letters(b))
