-- An instruction that has called one metamethod follows whatever its operands, their metatables and its results become.
-- skip: gc-stress
local events = { "add", "unm", "len", "concat", "eq", "lt", "le", "index", "newindex", "call", "tostring" }
local log = {}
local names = setmetatable({}, { __mode = "k" })
local function show(value)
  return names[value] or type(value) == "function" and "function" or tostring(value)
end
local function named(name, value)
  names[value] = name
  return value
end
local function record(...)
  for i = 1, select("#", ...) do log[#log + 1] = show((select(i, ...))) end
end
local function object(name, handler)
  local metatable = {}
  for _, event in ipairs(events) do metatable["__" .. event] = handler end
  return named(name, setmetatable({}, metatable))
end

local one = object("one", function(a, b, c) record(a, b, c) return 1 end)
local twin = named("twin", setmetatable({ key = "own", 7 }, getmetatable(one)))
local operands = {
  one, twin, 2, "text",
  object("silent", function() end),
  object("false", function() return false, true end),
  object("method", function() return record end),
  object("vararg", function(...) record(...) return "many" end),
  object("tail", function(a) return show(a) end),
  object("native", rawequal),
  object("yields", function(a) return coroutine.yield(show(a)) end),
  object("fails", function() error("failed", 0) end),
  object("callable", one),
  named("heir", setmetatable({}, { __index = one, __newindex = one })),
  named("plain", {}),
}

local function run(operation, a, b)
  local thread = coroutine.wrap(function() return pcall(operation, a, b) end)
  local results = table.pack(thread())
  while type(results[1]) == "string" do results = table.pack(thread("resumed")) end
  record(table.unpack(results, 1, results[1] and results.n or 1))
end

for _, source in ipairs {
  "return a + b", "return 2 + a", "return -a", "return #a", "return a .. b", "return a .. b .. a", "return '<' .. a .. '>'",
  "return a .. 'x' .. 'y'", "return a == b", "if a ~= b then return 1 end", "return a < b", "while a <= b do return 1 end",
  "return a.key", "return a[b]", "return a[1]", "return (a:key(b))", "a.new = b rawset(a, 'new', nil)", "a[0] = 5 rawset(a, 0, nil)",
  "return a(b)", "local x, y = a(b, 1) return x, y", "return (a(table.unpack { b, b }))", "for x in a, b do return x end",
  "return (tostring(a):gsub('0x%x+', ''))",
} do
  local operation = load("return function(a, b) " .. source .. " end")()
  log = {}
  for _, a in ipairs(operands) do
    for _, b in ipairs(operands) do
      for _ = 1, 3 do run(operation, a, b) end
    end
  end
  local sum = 0
  for character in table.concat(log, " "):gmatch(".") do sum = (sum * 31 + character:byte()) % 1000000007 end
  print(source, #log, sum)
end

-- The instruction changes its form while its metamethod is running.
local function add(a, b) return a + b end
local nested = object("nested", function(_, depth) return depth == 0 and 0.5 or add(add(1, 2), add(_, depth - 1)) end)
for depth = 0, 4 do print(add(nested, depth)) end
