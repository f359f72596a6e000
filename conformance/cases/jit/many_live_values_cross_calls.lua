-- More integers and floats than there are registers rotate round a loop, across calls, collections and an exit.
local function names(prefix, from, to)
  local list = {}
  for i = from, to do list[#list + 1] = prefix .. i end
  return table.concat(list, ", ")
end
local ints, floats = names("i", 1, 24), names("f", 1, 24)
local run = load(([[
  local visit = ...
  local %s = %s
  local %s = %s
  for n = 1, 3000 do
    %s = %s, i1 + i7 // (n | 1) + (i9 << n %% 5)
    %s = %s, f1 * 0.5 + math.sin(f5)
    i12 = i12 + visit(n)
  end
  return %s, %s
]]):format(ints, names("", 1, 24), floats, names("0.", 1, 24), ints, names("i", 2, 24), floats, names("f", 2, 24), ints, floats))
print(run(function() return 1 end))
print(run(function(n) if n % 1000 == 0 then collectgarbage() end; return #tostring(n) end))
print(run(function(n) return n == 3000 and 0.5 or 1 end))
