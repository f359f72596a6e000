-- Loading one text again and again shares nothing that a program can see.
local counter = "count = (count or 0) + 1; return count, debug.getinfo(1, 'S').short_src"
for round = 1, 4 do
  local first, second = load(counter, "=first", "t", { debug = debug }), load(counter, "=second", "t", { debug = debug, count = 10 })
  first()
  print(round, first())
  print(round, second())
  print(load(counter, "=first", "b"))
end

local literal, seen = "return '" .. ("long"):rep(20) .. "'", {}
for _ = 1, 4 do
  local text = load(literal)()
  print(seen[("%p"):format(text)])
  seen[("%p"):format(text)] = text
end

local total = 0
local dumped = string.dump(function(step) total = (total or 0) + step; return total end)
for round = 1, 4 do
  local add = load(dumped, "=add", "b")
  debug.setupvalue(add, 1, round * 100)
  print(add(1), add(2), total)
  print(load(dumped, "=add", "t"))
end
