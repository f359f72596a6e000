-- lua-cjson on many small messages, so calls into C are frequent.
-- needs: Lua 5.4
-- needs: /usr/lib/x86_64-linux-gnu/lua/5.4/cjson.so
local json = require "cjson"

local total = 0
for i = 1, 300000 do
  local message = json.decode(json.encode { method = "ping", params = { "a", true }, tag = "t" .. i % 100 })
  total = total + #message.tag + #message.params
end
print(total)
