-- dkjson encodes and decodes a list of orders.
-- needs: /usr/share/lua/5.4/dkjson.lua
local json = require "dkjson"

local orders = {}
for i = 1, 500 do
  orders[i] = {
    id = i, paid = i % 3 == 0, total = i + 0.25, note = 'leave at the "side" door\n',
    customer = { name = "Zoë " .. i, address = { street = i .. " High Street", code = "AB" .. i % 90 } },
    lines = { { sku = "A" .. i, count = i % 5 }, { sku = "B" .. i, count = 2 } },
  }
end

local total = 0
local N = 40
for round = 1, N do
  local text = json.encode(orders, { indent = round % 2 == 0 })
  for _, order in ipairs(json.decode(text)) do total = total + order.id + #order.customer.name + order.lines[1].count end
  total = total + #text
end
print(total)
