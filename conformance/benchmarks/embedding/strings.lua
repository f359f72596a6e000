-- Strings cross in both directions.
local total = 0
for i = 1, 1500000 do total = total + #label("customer", i) end
print(total)
