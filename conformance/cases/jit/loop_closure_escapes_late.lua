-- A closure that usually dies with its trip keeps that trip's variables when it is kept, however the trip ends.
local kept = {}
for i = 1, 4000 do
  local value = i
  local function step() value = value + 1; return value end
  step()
  if i % 1300 == 0 then
    kept[#kept + 1] = step
    kept[#kept + 1] = function() return value end
    if i == 2600 then goto continue end
    if i == 3900 then break end
  end
  value = value * 2
  ::continue::
end
for _, f in ipairs(kept) do print(f(), f()) end
