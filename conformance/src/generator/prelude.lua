local tick, sum = 0, 0

local function bits(x) return x ~= x and 1 or (string.unpack("i8", string.pack("d", x))) end

local byte = string.byte

local function digest(value, depth)
  local kind = math.type(value) or type(value)
  if kind == "integer" then return value end
  if kind == "float" then return bits(value) % 1000000007 ~ bits(value) end
  local total = value and #kind or 9 - #kind
  if kind == "string" then
    for i = 1, #value do total = total * 33 + byte(value, i) end
  elseif kind == "table" and depth > 0 then
    for key, item in next, value do total = total + (digest(key, 0) * 31 ~ digest(item, depth - 1)) end
  end
  return total
end

local function observe(value) sum = sum * 31 + digest(value, 2) end

local function observe_all(...)
  for i = 1, select("#", ...) do observe((select(i, ...))) end
end

local function observe_locals()
  for index = 1, 250 do
    local name, value = debug.getlocal(2, index)
    if not name then break end
    if not name:find("^[(k_]") then sum = sum + digest(name, 0) * digest(value, 1) end
  end
  sum = sum * 31 + debug.getinfo(2, "l").currentline
end

local function show(value)
  local kind = type(value)
  if kind == "table" or kind == "function" then return kind end
  return value ~= value and "nan" or tostring(value):sub(1, 24)
end

local function tame(x) return x > -1e9 and x < 1e9 and x or 0.75 end

local function filled(n, value)
  local array = {}
  for i = 0, n do array[i] = value end
  return array
end

local function each(list, f)
  for i, value in ipairs(list) do f(value, i) end
end

local function range(first, last)
  return function()
    first = first + 1
    if first <= last + 1 then return first - 1 end
  end
end

local function halving(floor, n)
  if n > floor then return n // 2, n end
end

local function closer(id)
  return setmetatable({}, { __close = function(_, problem) sum = sum * 31 + id + digest(problem, 1) end })
end

local driven

local function pause(value)
  if coroutine.running() == driven and coroutine.isyieldable() then return coroutine.yield(value) end
  return value
end

local function drive(f)
  driven = coroutine.create(f)
  local ok, value = coroutine.resume(driven)
  while coroutine.status(driven) == "suspended" do ok, value = coroutine.resume(driven, value) end
  coroutine.close(driven)
  return ok, value
end

local function report(ok, problem)
  if not ok then print(tick, sum, type(problem) == "string" and problem or digest(problem, 2)) end
  return ok
end

local Base = { x = 1, y = 2.5, n = 3, f = 0.25, is_class = true }
local Middle = setmetatable({ is_class = true }, { __index = Base })
local Leaf = setmetatable({ is_class = true }, Middle)
Base.__index, Middle.__index, Leaf.__index = Base, Middle, Leaf
function Base:get() return self.x end
function Base:mix() return self.y end
function Base:update() return self end

local Vector = { n = 5, f = 1.5 }
Vector.__index = Vector
local function vector(x, y) return setmetatable({ x = x, y = y }, Vector) end

function Vector.__add(a, b) return vector(tame(a.x + b.x), tame(a.y + b.y)) end

function Vector.__mul(a, b)
  if type(a) == "number" then a, b = b, a end
  return vector(tame(a.x * b), tame(a.y * b))
end

function Vector.__unm(a) return vector(-a.x, a.y) end

function Vector.__eq(a, b) return a.x == b.x end

function Vector.__lt(a, b) return a.x < b.x end

function Vector.__le(a, b) return a.y <= b.y and 1 or nil end

function Vector.__len(a) return a.n end

function Vector.__call(a, k, ...) return a.x * k, select("#", ...) end

function Vector.__concat(a, b) return show(a) .. show(b) end

function Vector.__band(a, b) return pause(a.n) & b end
