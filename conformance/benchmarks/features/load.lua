-- Compiles many small expressions and a large data file.
local ROWS = 2000
local FORMULAS = 1500
local rows = {}
for i = 1, ROWS do rows[i] = string.format('{ id = %d, name = "row %d", ratio = %d.5, tags = { "a", "b" } },', i, i, i) end
local data = "return {\n" .. table.concat(rows, "\n") .. "\n}"

local total = 0
local N = 40
for _ = 1, N do
  total = total + #assert(load(data, "=data", "t", {}))()
  for i = 1, FORMULAS do
    local source = "local x = ... local function f(n) if n > " .. i .. " then return n - limit end return n * 2 end return f(x)"
    total = total + assert(load(source, "=formula", "t", { limit = 7 }))(500)
  end
end
print(total)
