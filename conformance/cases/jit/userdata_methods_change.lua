-- A hot method call on a userdata follows its metatable, the class that names, and the class's fields.
local file, other = io.tmpfile(), io.tmpfile()
local function total(handle)
  local sum = 0
  for _ = 1, 3000 do sum = sum + handle:seek("set", 1) end
  return sum
end
local function hot(handle)
  local last
  for _ = 1, 3 do last = table.pack(pcall(total, handle)) end
  print(last[1], (tostring(last[2]):gsub("^.*:%d+: ", "")))
end

local metatable = getmetatable(file)
local methods = metatable.__index
local seek = methods.seek
hot(file)
methods.seek = function() return 2 end
hot(file)
debug.setmetatable(other, { __index = { seek = function() return 3 end } })
hot(other)
metatable.__index = setmetatable({}, { __index = function(class) return function() return #class + 4 end end })
hot(file)
metatable.__index = function(handle) return function(self) return self == handle and 5 end end
hot(file)
metatable.__index = nil
hot(file)
debug.setmetatable(other, nil)
hot(other)
metatable.__index, methods.seek = methods, seek
debug.setmetatable(other, metatable)
hot(other)
