-- require caches what loaders give, lists where it looked, and goes through the metamethods of package's tables.
package.path, package.cpath = "?.lua;;?/?.x", "?.so"
print(pcall(require, "absent.part"))
print(package.searchpath("a.b", "?-?;"))
print(package.searchpath("a.b", "?", ".", "_"))
print(package.searchpath("a.b", "?", ""))

local results = { nothing = nil, no = false, value = 7 }
setmetatable(package.preload, { __index = function(_, name)
  return name ~= "custom" and function(...) print("loading", ...) return results[name] end or nil
end })
for _, name in ipairs { "nothing", "nothing", "no", "no", "value", "value" } do print(require(name)) end

function package.preload.itself(name) package.loaded[name] = "stored" end
print(require("itself"))
function package.preload.failing() error("failed", 0) end
print(pcall(require, "failing"))
print(package.loaded.failing)
package.preload.yielding = coroutine.yield
print(coroutine.resume(coroutine.create(require), "yielding"))

setmetatable(package.loaded, { __index = { inherited = "from the metatable" } })
print(require("inherited"))

package.searchers = { function() end, function() return "a reason" end, function() return 1 end }
print(pcall(require, "custom"))
package.searchers[4] = function() return function(_, data) return data end, "data" end
print(require("custom"))
