-- A format and its arguments.
local format = parts()[1]
if format:find("%%[^%a]*p") then return "" end

try(string.format, format, arguments())
for _, value in ipairs { 0, -1, math.mininteger, 0.1, -2.5, 1e300, 5e-324, -1 / 0, "text", true } do
  try(string.format, format, value, value)
end
for _, value in ipairs { arguments() } do note(tostring(value)) end
return report()
