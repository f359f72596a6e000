-- In a table with weak keys and values, a string key is freed in the same cycle as its value, and no sooner.
collectgarbage()
local before = collectgarbage "count"
local cache, kept = setmetatable({}, { __mode = "kv" }), {}
cache[("a"):rep(1 << 20)] = kept
cache[("b"):rep(1 << 20)] = {}
collectgarbage()
print((collectgarbage "count" - before) // 1024)
for key, value in pairs(cache) do print(#key, key:sub(-1), value == kept) end
