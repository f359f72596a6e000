-- Output gathered in a table and joined, with rep, upper and reverse on the result.
local cells, length = { "north", "south", "east", "west", "centre" }, 0
local N = 600
for _ = 1, N do
  local out = {}
  for row = 1, 500 do
    out[#out + 1] = (" "):rep(row % 8)
    out[#out + 1] = "<tr>"
    for _, cell in ipairs(cells) do
      table.insert(out, "<td>")
      table.insert(out, cell)
      table.insert(out, "</td>")
    end
    out[#out + 1] = table.concat(cells, ", ")
    out[#out + 1] = row
  end
  length = length + #table.concat(out):upper():reverse()
end
print(length)
