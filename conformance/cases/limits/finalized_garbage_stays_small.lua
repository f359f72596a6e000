-- Objects that wait for their finalizers do not let the heap grow from cycle to cycle.
local class, peak = { __gc = function() end }, 0
for i = 1, 3000000 do
  setmetatable({}, class)
  if i % 1000 == 0 then peak = math.max(peak, collectgarbage("count")) end
end
print(peak < 5000)
