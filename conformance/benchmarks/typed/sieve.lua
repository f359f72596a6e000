-- The sieve of Eratosthenes.
local function filled(n, value)
  local array = {}
  for i = 0, n do array[i] = value end
  return array
end

local function count_primes(flags, limit)
  for i = 2, limit do flags[i] = 1 end
  local count = 0
  for i = 2, limit do
    if flags[i] == 1 then
      count = count + 1
      for multiple = i + i, limit, i do flags[multiple] = 0 end
    end
  end
  return count
end

local flags = filled(20000, 0)
local total = 0
for _ = 1, 3000 do total = total + count_primes(flags, 20000) end
print(total)
