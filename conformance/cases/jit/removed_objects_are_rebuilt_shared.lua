-- When a guard fails, tables and closures that were never allocated come back with their cycles and sharing.
local function work(n)
  local a, b = { n = 1 }, { 2, 3 }
  a.other, b.other, a.self = b, a, a
  local function touch(k) a.n = a.n + k; return b end
  touch(1)
  local sum = b[1] + n
  touch(sum)[2] = 9
  return a.other.other.self.n + a.other[2], a.other == b
end
local total = 0
for i = 1, 3000 do total = total + work(i) end
print(total, work(0.5))
print(work("7"))
print(work(setmetatable({}, { __add = function()
  local _, a = debug.getlocal(2, 2)
  local _, b = debug.getlocal(2, 3)
  print(a.n, a.other == b, b.other == a, a.self == a)
  a.n = 100
  return 1
end })))
