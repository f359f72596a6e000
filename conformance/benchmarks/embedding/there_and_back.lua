-- Lua calls Rust, which calls Lua.
local function double(x) return 2 * x end
local total = 0
for i = 1, 2000000 do total = total + apply(double, i) end
print(total)
