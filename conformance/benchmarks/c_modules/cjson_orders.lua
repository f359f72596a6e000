-- lua-cjson encodes and decodes a list of orders, so C walks and builds tables.
-- needs: Lua 5.4
-- needs: /usr/lib/x86_64-linux-gnu/lua/5.4/cjson.so
local json = require "cjson"

local orders = {}
for i = 1, 500 do
  orders[i] = {
    id = i, paid = i % 3 == 0, total = i + 0.25, note = 'leave at the "side" door\n',
    customer = { name = "Zoë " .. i, address = { street = i .. " High Street", code = "AB" .. i % 90 } },
    lines = { { sku = "A" .. i, count = i % 5 }, { sku = "B" .. i, count = 2 } },
  }
end

local total = 0
for _ = 1, 150 do
  local text = json.encode(orders)
  for _, order in ipairs(json.decode(text)) do total = total + order.id + #order.customer.name + order.lines[1].count end
  total = total + #text
end
print(total)
