-- Each function of the debug library refuses or shrugs off bad arguments as the reference does.
local upvalue
local function closure(first, second, ...) return upvalue end
print(pcall(debug.getinfo, 1, "X"))
print(pcall(debug.getinfo, "level"))
print(debug.getinfo(-1), debug.getinfo(50))
print(pcall(debug.getlocal, 50, 1))
print(debug.getlocal(closure, 2), debug.getlocal(closure, 3), debug.getlocal(closure, 0), debug.getlocal(print, 1))
print(pcall(debug.setlocal, 1, 1))
print(select("#", debug.getupvalue(closure, 2)), select("#", debug.setupvalue(closure, 0, 1)))
print(debug.upvalueid(closure, 257), debug.upvalueid(closure, -1))
print(pcall(debug.upvaluejoin, closure, 2, closure, 1))
print(pcall(debug.upvaluejoin, closure, 1, string.gmatch("", ""), 1))
print(pcall(debug.setuservalue, 1, 2))
print(debug.getuservalue(1), debug.getuservalue(io.stdout, 9))
print(pcall(debug.sethook, print))
print(pcall(debug.setmetatable, 1, 2))
print(debug.traceback(12, 50), debug.traceback("negative", -1), debug.traceback(true))

local deep = coroutine.create(function(depth)
  local function descend(n) return n == 0 and coroutine.yield() or descend(n - 1) end
  descend(depth)
end)
coroutine.resume(deep, 30)
print(debug.traceback(deep))
