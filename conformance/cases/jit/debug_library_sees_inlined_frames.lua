-- Inlined frames have their lines, names, locals, varargs and tail-call marks, and setlocal reaches them.
local function look()
  for level = 2, 3 do
    local info = debug.getinfo(level, "lnt")
    print(info.currentline, info.name, info.istailcall, debug.getlocal(level, 1))
  end
  print(debug.getlocal(2, -1))
  debug.setlocal(2, 2, 0.5)
  debug.setlocal(3, 1, 1000)
end
local function leaf(i, ...)
  local doubled = i * 2
  if i == 3000 then look() end
  return doubled
end
local function through(i) return leaf(i, "extra") end
local function caller(i) return through(i) + i end
local total = 0
for i = 1, 3001 do total = total + caller(i) end
print(total)
