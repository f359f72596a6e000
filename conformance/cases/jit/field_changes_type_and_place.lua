-- A field read stays right as objects gain fields, lose them and turn into large maps.
local function area(box) return box.width * box.height end
local box, total = { width = 2, height = 3 }, 0
for _ = 1, 3000 do total = total + area(box) end
print(total, area { height = 5, width = 0.5 })
for i = 1, 300 do
  box["extra" .. i] = i
  box.height = i % 2 == 0 and i or i + 0.5
  total = total + area(box)
end
print(total)
box.width = nil
print(pcall(area, box))
box.width = "4"
print(area(box))
