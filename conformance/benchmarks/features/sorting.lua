-- table.sort on numbers, strings and records.
local seed = 9
local function random(n)
  seed = seed * 16807 % 2147483647
  return seed % n
end

local function by_score(a, b)
  if a.score ~= b.score then return a.score > b.score end
  return a.id < b.id
end

local check = 0
local SIZE = 10000
local N = 20
for _ = 1, N do
  local numbers, names, players = {}, {}, {}
  for i = 1, SIZE do
    numbers[i], names[i] = random(1000000), "name" .. random(100000)
    players[i] = { id = i, score = random(500) }
  end
  table.sort(numbers)
  table.sort(names)
  table.sort(players, by_score)
  check = check + numbers[SIZE / 2] + #names[SIZE / 2] + players[SIZE / 2].id
end
print(check)
