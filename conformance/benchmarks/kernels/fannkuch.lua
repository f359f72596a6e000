-- The most prefix reversals that any permutation of 1..n needs.
local function count_flips(permutation, work, n)
  for i = 1, n do work[i] = permutation[i] end
  local flips = 0
  while work[1] ~= 1 do
    local low, high = 1, work[1]
    while low < high do
      work[low], work[high] = work[high], work[low]
      low, high = low + 1, high - 1
    end
    flips = flips + 1
  end
  return flips
end

local function fannkuch(n)
  local permutation, work, counters = {}, {}, {}
  for i = 1, n do permutation[i], counters[i] = i, 1 end
  local most, total, level = 0, 0, 2
  while level <= n do
    if counters[level] < level then
      local other = level % 2 == 1 and 1 or counters[level]
      permutation[other], permutation[level] = permutation[level], permutation[other]
      local flips = count_flips(permutation, work, n)
      most, total = math.max(most, flips), total + flips
      counters[level], level = counters[level] + 1, 2
    else
      counters[level], level = 1, level + 1
    end
  end
  return most, total
end

print(fannkuch(10))
