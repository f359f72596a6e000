-- Counts the fragments of several lengths in a DNA sequence.
local function sequence(length)
  local bases, parts, seed = { "a", "c", "g", "t" }, {}, 11
  for i = 1, length do
    seed = seed * 16807 % 2147483647
    parts[i] = bases[seed % 4 + 1]
  end
  return table.concat(parts)
end

local function frequencies(dna, length)
  local counts = {}
  for i = 1, #dna - length + 1 do
    local fragment = dna:sub(i, i + length - 1)
    counts[fragment] = (counts[fragment] or 0) + 1
  end
  return counts
end

local N = 600000
local dna = sequence(N)
for _, length in ipairs { 1, 2, 3, 4, 6, 8, 12 } do
  local distinct, best, most = 0, nil, 0
  for fragment, count in pairs(frequencies(dna, length)) do
    distinct = distinct + 1
    if count > most or count == most and fragment < best then best, most = fragment, count end
  end
  print(length, distinct, best, most)
end
