-- Compiled code takes over at the top of a `for`, whose variable is new there unless an inner loop starts there too.
local sum, getters = 0, {}
for i = 1, 300 do
  local function get() return i end
  if i % 100 == 0 then getters[#getters + 1] = get end
  i = i + 1
  sum = sum + get()
end
print(sum, getters[1](), getters[3]())

local bump
for i = 1, 2 do
  repeat
    bump = bump or function() i = i + 1 end
    bump()
  until i >= 300
  bump = nil
  print(i)
end

local list = {}
for i = 1, 300 do list[i] = i end
for index, value in ipairs(list) do
  while value < index + 200 and index % 150 == 0 do
    bump = bump or function() value = value + 1 end
    bump()
  end
  bump, sum = nil, sum + value
end
print(sum)
