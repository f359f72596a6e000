-- A field that no table of the chain had is found once any of them gains it.
local Root = {}
local Class = setmetatable({}, { __index = Root })
local object = setmetatable({ slot = nil }, { __index = Class })
local changes = {
  [1000] = function() Root.slot = 1 end,
  [1500] = function() rawset(Class, "slot", 10) end,
  [2000] = function() object.slot = 100 end,
  [2500] = function() object.slot, Class.slot = nil, false end,
  [3000] = function() Class.slot, Root.slot = nil, nil end,
  [3500] = function() setmetatable(Root, { __index = function() return 1000 end }) end,
}
local total = 0
for i = 1, 4000 do
  total = total + (object.slot or 0)
  if changes[i] then
    print(i, total)
    changes[i]()
  end
end
print(total)
