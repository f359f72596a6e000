-- A value on its way into a local is alive, even if only a closure or the debug library will ever read the local.
local function collect(value)
  collectgarbage()
  return value
end
local captured, other = { "captured" }, collect { "other" }
local function read() return captured[1] end
print(read(), other[1])

local seen = setmetatable({}, { __mode = "v" })
local function remember(name)
  local value = { name }
  seen[name] = value
  return value
end
local unread, chosen = remember "unread", collect(false) or collect(true)
collectgarbage()
print(seen.unread ~= nil, chosen)

local function step(_, count)
  if count < 3 then return count + 1, { "step " .. count } end
end
debug.sethook(collect, "", 1)
for _, item in step, nil, 0 do
  print((function() return item[1] end)())
end
debug.sethook()
