-- A load is not replaced by an earlier value when another name, or a computed key, may have written it.
local function fields(a, b, key)
  a.x = 1
  b.x = 2
  local first = a.x
  b[key] = 3
  return first, a.x
end
local function elements(a, b, i, j)
  a[i] = 1
  b[j] = 2
  local length = #a
  b[#b + 1] = 0
  return a[i], #a - length, table.remove(b)
end
local p, q, u, v = { x = 0, y = 0 }, { x = 0, y = 0 }, { 0, 0 }, { 0, 0 }
for _ = 1, 3000 do fields(p, q, "y"); elements(u, v, 1, 2) end
print(fields(p, p, "y"))
print(fields(p, p, "x"))
print(elements(u, u, 1, 2))
print(elements(u, u, 2, 2))
print(elements(u, u, 1, 1.0))
