-- pairs and next over records, lists and maps, and a deep copy.
local function copy(value)
  if type(value) ~= "table" then return value end
  local result = {}
  for key, item in pairs(value) do result[key] = copy(item) end
  return result
end

local settings = { window = { width = 80, height = 24, title = "main" }, tabs = { 2, 4, 8 }, wrap = true, depth = 3 }
local list, map = {}, {}
for i = 1, 100 do list[i], map["k" .. i] = i, i end

local total = 0
local N = 150000
for _ = 1, N do
  total = total + copy(settings).window.width
  for _, value in pairs(list) do total = total + value end
  for key, value in pairs(map) do total = total + value + #key end
  if next(settings.tabs) then total = total + 1 end
end
print(total)
