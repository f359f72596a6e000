-- Numerals in strings take part in arithmetic; any other string leaves the operation to the other operand.
local other = {}
for event in ("add sub mul div mod pow idiv"):gmatch("%a+") do
  other["__" .. event] = function(lhs) return event .. " " .. type(lhs) end
end
setmetatable(other, other)
for operator in ("+ - * / % ^ //"):gmatch("%S+") do
  local apply = load("local a, b = ... return a " .. operator .. " b", "=apply")
  for _, pair in ipairs { { "7", "2" }, { " 0x10 ", 0 }, { 1.5, "1e1" }, { "a", 1 }, { "1\0", 1 }, { "1", {} }, { "a", other } } do
    print(operator, pcall(apply, pair[1], pair[2]))
  end
end
print(-"2", -"2.0", pcall(function() return -"two" end))
