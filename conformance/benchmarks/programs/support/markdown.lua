-- Loads markdown.lua, which is written for Lua 5.1, in the same way on every engine.
local environment = setmetatable({ unpack = table.unpack or unpack }, { __index = _G })
function environment.setfenv(_, module)
  if module ~= _G then getmetatable(module).__index = environment end
end
return assert(loadfile("/usr/share/lua/5.1/markdown.lua", "t", environment))()
