-- Compiled code takes over with `i` in a cell, at a header that the `for` reaches with a new `i` in a register.
local function run(rounds)
  local sum = 0
  for i = 1, rounds do
    while sum % 4000 ~= 0 do sum = sum + 1 end
    i = i * 1
    local function get() return i end
    sum = sum + get() % 3 + 3990
  end
  return sum
end
print(run(3000))
