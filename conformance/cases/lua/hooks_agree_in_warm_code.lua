-- The hundredth run of a function brings the same events as its first.
local function work(list, limit)
  local total = 0
  for i = 1, #list do
    local value = list[i] or
      limit
    if value > limit then
      total = total + math.floor(value / 2)
    elseif not list[i] then
      total = total - 1
    end
  end
  for _, value in ipairs(list) do total = total + (value or 0) end
  while total > 9 do total = total // 2 end
  return total, limit
end

local function events(mask, count)
  local seen = {}
  debug.sethook(function(event, line) seen[#seen + 1] = line or event end, mask, count)
  work({ 1, false, 30, 4 }, 3)
  debug.sethook()
  return table.concat(seen, " ")
end

local lines, calls, counts = events("l"), events("cr"), events("", 1)
print(lines)
print(calls)
for _ = 1, 100 do
  assert(events("l") == lines and events("cr") == calls and events("", 1) == counts)
  work({ 5, 6 }, 5)
end
