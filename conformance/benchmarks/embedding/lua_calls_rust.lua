-- Lua calls a Rust function on integers.
local total = 0
for i = 1, 6000000 do total = add(total, i % 7) end
print(total)
