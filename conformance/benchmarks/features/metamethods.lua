-- Proxies, defaults, callable tables and comparisons through metamethods.
local function observed(store, counts)
  return setmetatable({}, {
    __index = function(_, key) counts.reads = counts.reads + 1; return store[key] end,
    __newindex = function(_, key, value) counts.writes = counts.writes + 1; store[key] = value end,
  })
end

local Version = {}
function Version.__lt(a, b) return a.major < b.major or a.major == b.major and a.minor < b.minor end
function Version.__eq(a, b) return a.major == b.major and a.minor == b.minor end
setmetatable(Version, { __call = function(class, major, minor) return setmetatable({ major = major, minor = minor }, class) end })

local counts = { reads = 0, writes = 0 }
local state = observed({ older = 0, same = 0 }, counts)
local squares = setmetatable({}, { __index = function(t, n) t[n] = n * n; return n * n end })
local current, total = Version(3, 4), 0
local N = 8000000
for i = 1, N do
  local version = Version(i % 7, i % 11)
  if version < current then state.older = state.older + 1 end
  if version == current then state.same = state.same + 1 end
  total = total + squares[i % 300]
end
print(total, state.older, state.same, counts.reads, counts.writes)
