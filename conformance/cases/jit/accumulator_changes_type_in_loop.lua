-- A variable carried round a running loop may turn from integer to float to string and back.
local function run(float_at, string_at, integer_at)
  local total, previous = 0, 0
  for i = 1, 4000 do
    previous, total = total, total + i
    if i == float_at then total = total + 0.5 end
    if i == string_at then total = tostring(total) end
    if i == integer_at then total = math.floor(total) end
  end
  return total, previous
end
print(run())
print(run(2000))
print(run(1000, 2000, 3000))
print(run(nil, 4000))
print(run())
