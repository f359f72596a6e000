-- A loop that reaches a weak table only through other objects sees its entry go, and never reads the freed value.
local function through_array(holder)
  for _ = 1, 1e8 do
    do
      local row = holder.cache[1]
      if not row then return "gone" end
      if row[1] ~= 7 then return "freed memory" end
    end
    holder.garbage = { 0 }
  end
end

local function through_field(holder)
  for _ = 1, 1e8 do
    if not holder.cache.entry then return "gone" end
    holder.garbage = { 0 }
  end
end

local function through_hash(holder, key)
  for _ = 1, 1e8 do
    do
      local row = holder.cache[key]
      if not row then return "gone" end
      if row[1] ~= 7 then return "freed memory" end
    end
    holder.garbage = { 0 }
  end
end

local function from_inner_loop(holder)
  for _ = 1, 1e8 do
    if not holder.cache[1] then return "gone" end
    for _ = 1, 3 do holder.garbage = { 0 } end
  end
end

local function through_length(holder)
  for _ = 1, 1e8 do
    if #holder.cache == 0 then return "gone" end
    holder.garbage = { 0 }
  end
end

local weak = { __mode = "v" }
local function run(wait, key)
  local holder = { cache = setmetatable({}, weak), garbage = false }
  holder.cache[key] = { 7 }
  return wait(holder, key)
end

for _ = 1, 4 do
  print(run(through_array, 1), run(through_field, "entry"), run(through_hash, 1 << 40))
  print(run(from_inner_loop, 1), run(through_length, 1))
end
