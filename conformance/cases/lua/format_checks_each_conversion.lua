-- Every conversion takes its own modifiers and arguments, and words its refusals as the reference does.
local values = { 0, -7, 255, math.mininteger, 0.5, -0.0, 1e100, 1 / 0, "10", "a\0\r1\n\"", ("x"):rep(120), true }
for conversion in ("diucxXosqfgeaGFl%"):gmatch(".") do
  for _, modifiers in ipairs { "", "5", "-5", "05", "+", " ", "#", ".0", "12.3", "100", "1.2.3", ("0"):rep(21) } do
    for _, value in ipairs(values) do print(pcall(string.format, "[%" .. modifiers .. conversion .. "]", value)) end
  end
end
print(pcall(string.format, "%", 1))
print(pcall(string.format, "%d %d", 1))

local nested = setmetatable({}, { __tostring = function() collectgarbage() return ("<%5.1f>"):format(2.25) end })
print(("%d %s %-9s| %.2s %x"):format(1, nested, nested, nested, 255))
