-- The math library in a loop: trigonometry, rounding, clamping and random numbers.
local total, in_range = 0, 0
local N = 4000000
for i = 1, N do
  local angle = i * 0.001
  local wave = math.sin(angle) * math.exp(-angle % 3) + math.log(i) + math.sqrt(math.abs(math.cos(angle)))
  total = total + math.max(1, math.min(12, math.floor(wave))) + math.ceil(math.fmod(angle, 2))
  if math.random(6) <= 6 and math.random() < 1 then in_range = in_range + 1 end
end
print(total, in_range)
