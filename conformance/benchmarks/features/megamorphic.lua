-- One call site and one field read that see two dozen classes.
local Base = { weight = 1 }
function Base:describe() return self:size() + self.weight end

local classes = {}
for kind = 1, 24 do
  local class = setmetatable({}, { __index = Base })
  class.__index = class
  class.size = assert(load("return function(self) return self.value * " .. kind .. " end"))()
  classes[kind] = class
end

local objects, seed = {}, 1
for i = 1, 1000 do
  seed = seed * 16807 % 2147483647
  local kind = seed % #classes + 1
  objects[i] = setmetatable({ ["tag" .. kind] = true, value = i }, classes[kind])
end

local total = 0
local N = 4000
for _ = 1, N do
  for _, object in ipairs(objects) do total = total + object:describe() + object.value end
end
print(total)
