-- LPeg evaluates expressions with function captures, so C calls Lua constantly.
-- needs: Lua 5.4
-- needs: /usr/lib/x86_64-linux-gnu/lua/5.4/lpeg.so
local lpeg = require "lpeg"
local C, Cf, Cg, P, R, S, V = lpeg.C, lpeg.Cf, lpeg.Cg, lpeg.P, lpeg.R, lpeg.S, lpeg.V

local function apply(left, operator, right)
  if operator == "+" then return left + right end
  if operator == "-" then return left - right end
  return left * right % 1000003
end

local space = S " \n" ^ 0
local grammar = P {
  "sum",
  sum = Cf(V "product" * Cg(C(S "+-") * space * V "product") ^ 0, apply),
  product = Cf(V "factor" * Cg(C "*" * space * V "factor") ^ 0, apply),
  factor = (R "09" ^ 1 / tonumber + "(" * space * V "sum" * ")") * space,
}

local terms = {}
for i = 1, 200 do terms[i] = ("(%d + %d * 3) * %d - 7"):format(i, i % 13, i % 7) end
local source, total = table.concat(terms, " + "), 0
for _ = 1, 1200 do total = total + grammar:match(source) end
print(total)
