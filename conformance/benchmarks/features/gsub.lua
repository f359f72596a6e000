-- gsub with a string, a table and a function as the replacement.
local text = ("Dear ${name},  your <order> of ${count} items & \"extras\" ships on ${day}.\n"):rep(40)
local values = { name = "customer", count = "12", day = "Friday" }
local entities = { ["<"] = "&lt;", [">"] = "&gt;", ["&"] = "&amp;", ['"'] = "&quot;" }
local function capitalise(first, rest) return first:upper() .. rest end
local function encode(character) return string.format("%%%02X", character:byte()) end

local length = 0
local N = 1000
for _ = 1, N do
  local page = text:gsub("%${(%w+)}", values):gsub('[<>&"]', entities):gsub("%s+", " ")
  length = length + #page:gsub("(%a)(%w*)", capitalise) + #page:gsub("(%w+) (%w+)", "%2 %1")
  length = length + #page:gsub("[^%w ]", encode) + #page:gsub("ships", "is sent")
end
print(length)
