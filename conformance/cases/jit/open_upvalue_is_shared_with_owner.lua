-- The owner of a captured local and its closures see each other's writes, inlined or not.
local function run(foreign)
  local count = 0
  local function bump() count = count + 1 end
  local function read() return count end
  local total = 0
  for i = 1, 3000 do
    count = count + 2
    bump()
    if i % 1000 == 0 then foreign(bump) end
    total = total + count + read()
  end
  return total, read
end
print((run(function() end)))
print((run(pcall)))
local total, read = run(function(bump) coroutine.wrap(bump)(); debug.setupvalue(bump, 1, 0.5) end)
print(total, read())
