-- A call of a table passes on lists of any length, is a proper tail call, and fails as the interpreter's does.
local function callable(handler) return setmetatable({}, { __call = handler }) end
local targets = {}
for i = 1, 8 do targets[i] = callable(function(self, ...) return i, select("#", ...), ... end) end
local function tail(target, ...) return target(...) end
local function middle(target, ...) return (select(-1, target(0, ...))) end
local values, total = { 1, 2, 3, 4, 5, 6, 7 }, 0
for i = 1, 6000 do
  local which, count, first = tail(targets[i % 8 + 1], table.unpack(values, 1, i % 8))
  total = total + which + count + (first or 0) + middle(targets[i % 7 + 1], table.unpack(values, 1, i % 6))
end
print(total)
print((select(4, tail(callable(targets[2]), "a"))))
print(tail(callable(rawequal), 1), (pcall(tail, {}, 1)))
print(pcall(middle, callable(42)))
local countdown = callable(function(self, n, ...) if n == 0 then return ... end return self(n - 1, ...) end)
print(countdown(2000000, "done", nil, 3))
