-- LPeg splits records into tables of strings, a line to a call.
-- needs: Lua 5.4
-- needs: /usr/lib/x86_64-linux-gnu/lua/5.4/lpeg.so
local lpeg = require "lpeg"
local C, Cs, Ct, P, S = lpeg.C, lpeg.Cs, lpeg.Ct, lpeg.P, lpeg.S

local field = '"' * Cs((P(1) - '"' + P '""' / '"') ^ 0) * '"' + C((1 - S ',"') ^ 0)
local record = Ct(field * ("," * field) ^ 0) * -1

local lines = {}
for i = 1, 1000 do lines[i] = ('%d,item%d,"a ""quoted"", field",%d.50,,last'):format(i, i % 97, i * 3) end
local total = 0
for _ = 1, 300 do
  for _, line in ipairs(lines) do
    local fields = record:match(line)
    total = total + #fields + #fields[3]
  end
end
print(total)
