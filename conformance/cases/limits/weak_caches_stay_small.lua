-- What is left of the entries that weak tables lose does not let the heap grow from cycle to cycle.
local function stays_small(name, metatable, store)
  collectgarbage()
  collectgarbage()
  local cache, before, peak = setmetatable({}, metatable), collectgarbage("count"), 0
  for i = 1, 600000 do
    store(cache, i)
    if i % 1000 == 0 then peak = math.max(peak, collectgarbage("count")) end
  end
  print(name, peak - before < 8000)
end

local function by_name(cache, i) cache["key" .. i] = {} end
stays_small("names", { __mode = "v" }, by_name)
stays_small("callable", { __mode = "v", __call = print }, by_name)
stays_small("both", { __mode = "kv" }, by_name)
stays_small("numbers", { __mode = "v" }, function(cache, i) cache[-i] = {} end)
stays_small("sequence", { __mode = "v" }, function(cache, i) cache[i] = {} end)
stays_small("objects", { __mode = "v" }, function(cache, i) cache[{ i, i, i, i }] = {} end)
stays_small("ephemerons", { __mode = "k" }, function(cache, i) cache[{}] = i end)
