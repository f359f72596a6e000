-- Calls of C functions that do next to nothing.
-- needs: Lua 5.4
-- needs: /usr/lib/x86_64-linux-gnu/lua/5.4/lpeg.so
local lpeg = require "lpeg"

local digit, count = lpeg.R "09", 0
for i = 1, 3000000 do
  if lpeg.type(digit) and digit:match(i % 2 == 0 and "7" or "x") then count = count + 1 end
end
print(count)
