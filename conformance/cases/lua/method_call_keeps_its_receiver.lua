-- The receiver of a method call is read before the method is looked up, whatever the lookup does.
local function name_of(self) return self.name end
local seen = {}
for i = 1, 3000 do
  local object
  object = setmetatable({ name = "first" }, {
    __index = function()
      object = { name = "other" }
      return name_of
    end,
  })
  seen[object:method()] = i
end
print(seen.first, seen.other)
