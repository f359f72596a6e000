-- A hot `..` of several operands calls each `__concat` once, from the right, whatever happens between two of them.
local calls, action = 0, nil
local Box = {}
local function box(text) return setmetatable({ text = text }, Box) end
local function show(value) return type(value) == "table" and "<" .. value.text .. ">" or tostring(value) end
function Box.__concat(left, right)
  calls = calls + 1
  if action then return action(left, right) end
  return box(show(left) .. "|" .. show(right))
end

local function join(a, b, c, d) return a .. b .. c .. d end
local function attempt(...)
  local before = calls
  local ok, result = pcall(join, ...)
  print(ok, show(result), calls - before)
end

local x = box "x"
for i = 1, 3000 do join("a", i % 2 == 0 and x or i, "c", i % 3 == 0 and x or "d") end
attempt("a", "b", "c", "d")
attempt("a", x, 1, 2.5)
attempt(x, x, x, x)

action = function() return "text" end
attempt("a", "b", "c", x)
attempt(nil, "b", "c", x)
attempt("a", {}, "c", x)
action = function() return nil end
attempt("a", "b", "c", x)
action = function() error "refused" end
attempt(x, "b", "c", "d")
action = function(left) debug.setlocal(2, 1, "changed"); collectgarbage(); return show(left) end
attempt("a", x, "c", x)

action = function(left) debug.sethook(function() end, "l"); return show(left) end
attempt("a", x, "c", x)
debug.sethook()

action = coroutine.yield
local step = coroutine.wrap(join)
print(show(step(x, x, x, "d")), show(step "1"), show(step "2"), step "3")
