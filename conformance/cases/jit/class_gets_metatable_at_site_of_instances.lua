-- A `setmetatable` that has seen only fresh tables is inlined where its argument is a class.
local Base = { __index = { inherited = 1 } }
local Class = { own = 2 }
Class.__index = Class
local instance = setmetatable({}, Class)
local function derive(table) return setmetatable(table, Base) end
for _ = 1, 300 do derive({}) end
local function rederive()
  derive(Class)
  return Class.own + Class.inherited
end
local sum = 0
for _ = 1, 300 do sum = sum + rederive() end
print(sum, instance.own, instance.inherited)
