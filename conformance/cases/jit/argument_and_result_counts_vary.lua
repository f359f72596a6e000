-- Inlined calls pad with nil and drop extras, whatever counts the site has seen before.
local function count(...) return select("#", ...), ... end
local function some(n) if n == 1 then return "a" elseif n == 2 then return "a", nil elseif n == 3 then return "a", nil, "c" end end
local function third(_, _, c) return c end
local function tail(...) return third(...) end
local function use(n)
  local a, b, c = some(n)
  return a, b, c, (count(some(n))), (count((some(n)))), table.pack(0, some(n)).n, tail(some(n)), tail(0, 0, some(n))
end
for _ = 1, 2000 do use(3) end
for n = 0, 3 do print(use(n)) end
local function pick(n, ...) return select(n, ...) end
for _ = 1, 2000 do pick(2, "a", "b", "c") end
print(pick(-1, "a", "b", "c"), pick(4, "a", "b", "c"))
print(pick(2.0, "a", "b"), pick("#", nil, nil))
print(pcall(pick, -4, "a", "b", "c"))
