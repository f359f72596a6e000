-- Objects that replace each other round a loop stay distinct, and stay one where they were one.
local function run(join_at)
  local current, previous, same = { n = 0 }, { n = 0 }, 0
  for i = 1, 3000 do
    previous, current = current, i == join_at and current or { n = current.n + 1 }
    current.n = current.n + 1
    if previous == current then same = same + previous.n end
  end
  return current.n, previous.n, same
end
print(run())
print(run(2000))
print(run(3000))
