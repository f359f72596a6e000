-- Lua makes Rust values and calls their methods.
local total = 0
for i = 1, 300000 do
  local v = vector(i % 5, 1)
  for _ = 1, 4 do
    v:shift(1, 0.5)
    total = total + v:length()
  end
end
print(string.format("%.3f", total))
