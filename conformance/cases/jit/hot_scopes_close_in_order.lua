-- Compiled code closes each variable once, innermost first, also when a handler fails, goes missing or yields.
local log, Resource = {}, {}
local function close(self, problem) log[#log + 1] = self.name .. (problem and "!" or "") if self.act then self.act() end end
Resource.__close = close
local function open(name, act) return name and setmetatable({ name = name, act = act }, Resource) end

local function work(second, act)
  local a <close> = open "a"
  local b <close> = open(second, act)
  do local c <close> = open "c" end
  local d <close> = open "d"
  return 1, 2
end

local function attempt(...)
  log = {}
  print(pcall(work, ...))
  print(table.concat(log, " "))
end

for i = 1, 3000 do log = {} work(i % 2 == 0 and "b") end
attempt "b"
attempt(false)
attempt("b", function() error "failed" end)
attempt("b", function() print(debug.getinfo(2, "n").name, debug.getinfo(3, "l").currentline) end)
attempt("b", function() Resource.__close = nil end)
Resource.__close = close
attempt("b", function() Resource.__close = setmetatable({}, { __call = function(_, ...) close(...) end }) end)
Resource.__close = close

log = {}
local step = coroutine.wrap(work)
step("b", coroutine.yield)
print(table.concat(log, " "), step())
print(table.concat(log, " "))
