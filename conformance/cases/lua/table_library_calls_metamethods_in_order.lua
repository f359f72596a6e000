-- A proxy sees the reference's reads and writes, and a plain table or an object ends up with the same elements.
local log
local function proxy(store)
  return setmetatable({}, {
    __index = function(_, index) log[#log + 1] = "get" .. index return store[index] end,
    __newindex = function(_, index, value) log[#log + 1] = "set" .. index store[index] = value end,
    __len = function() log[#log + 1] = "len" return #store end,
  })
end
local function plain(store) return store end
local function object(store) return setmetatable(store, { __index = { [0] = "inherited", [7] = "inherited" } }) end

for _, call in ipairs {
  { "insert", 9 }, { "insert", 2, 9 }, { "insert", 6, 9 }, { "insert", 7, 9 }, { "insert" },
  { "remove" }, { "remove", 1 }, { "remove", 6 }, { "remove", 0 },
  { "move", 1, 4, 3 }, { "move", 3, 7, 1 }, { "move", 0, 2, -1 }, { "move", 1, 2, 8 }, { "move", 1, 5, 2, {} },
  { "concat", "," }, { "concat", 0, 2, 4 }, { "concat", ",", 0 }, { "unpack" }, { "unpack", 0, 7 }, { "sort" },
} do
  for _, wrap in ipairs { plain, object, proxy } do
    local store = { 30, 10, 50, 20, 40 }
    log = {}
    local results = table.pack(pcall(table[call[1]], wrap(store), table.unpack(call, 2)))
    for i = 1, results.n do io.write(type(results[i]) == "table" and "table" or tostring(results[i]), " ") end
    print(call[1], table.concat(log, " "))
    print(table.unpack(store, -1, 9))
  end
end
