-- load reads from a function until an empty piece, honours its mode, and tells a nil environment from none.
local function pieces(...)
  local list, n = { ... }, 0
  return function() n = n + 1 return list[n] end
end
print(load(pieces("ret", "urn ", 4, 2, "", "ignored"))())
print(load(pieces("x =", "= 1")))
print(pcall(load, pieces("return", {})))
print(pcall(load, function() error("from the reader", 0) end))
print(coroutine.wrap(load)(coroutine.yield))
print(load(12))
print(load("x =", "=name"))
print(load("x =", "@path"))
print(load("return 1", "text", "b"))
print(load(string.dump(function() end), "binary", "t"))
print(load("", "empty", ""))
print(load("return _ENV", "none")() == _G, load("return _ENV", "nil", "t", nil)(), load("return x", "own", "t", { x = 1 })())
print(pcall(load, {}))
print(loadfile("no such file.lua"))
print(pcall(dofile, "no such file.lua"))
