-- What sandboxes and coverage tools do: a budget of instructions, and a count of the runs of each line.
-- needs: Lua 5.4
-- needs: debug
local ROUNDS = 2000

local function collatz_steps(n)
  local steps = 0
  while n ~= 1 do
    if n % 2 == 0 then
      n = n // 2
    else
      n = 3 * n + 1
    end
    steps = steps + 1
  end
  return steps
end

local function longest(limit)
  local best = 0
  for n = 1, limit do best = math.max(best, collatz_steps(n)) end
  return best
end

local function hooked(limit, hook, mask, count)
  debug.sethook(hook, mask, count)
  local result = longest(limit)
  debug.sethook()
  return result
end

local budget = 1e9
local function spend()
  budget = budget - 1000
  if budget < 0 then error("out of budget") end
end
print(hooked(ROUNDS * 20, spend, "", 1000))

local hits, total = {}, 0
hooked(ROUNDS, function(_, line) hits[line] = (hits[line] or 0) + 1 end, "l")
for _, count in pairs(hits) do total = total + count end
print(total)
