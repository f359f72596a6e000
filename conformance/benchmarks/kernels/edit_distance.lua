-- Levenshtein distances between all pairs of some words.
local function distance(a, b)
  local previous, current = {}, {}
  for j = 0, #b do previous[j] = j end
  for i = 1, #a do
    current[0] = i
    for j = 1, #b do
      local change = a:byte(i) == b:byte(j) and 0 or 1
      current[j] = math.min(previous[j] + 1, current[j - 1] + 1, previous[j - 1] + change)
    end
    previous, current = current, previous
  end
  return previous[#b]
end

local words, seed = {}, 3
for i = 1, 220 do
  local letters = {}
  for j = 1, 20 + i % 20 do
    seed = seed * 16807 % 2147483647
    letters[j] = string.char(97 + seed % 6)
  end
  words[i] = table.concat(letters)
end
local total = 0
for _, a in ipairs(words) do
  for _, b in ipairs(words) do total = total + distance(a, b) end
end
print(total)
