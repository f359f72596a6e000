-- Names, strings, numerals and white space of each length, at each distance from the end of the source.
for length = 1, 50 do
  local name, text, digits = ("aZ_9"):rep(13):sub(1, length), ("\0é~ "):rep(13):sub(1, length), ("9"):rep(length)
  for distance = 0, 18, 3 do
    local function value(source) return assert(load(source .. (" "):rep(distance), "=source", "t", { [name] = 1 }))() end
    assert(value("return " .. name) == 1 and value("return " .. name .. "x") == nil)
    assert(value("return '" .. text .. "'") == text and value("return '" .. text .. "\\0'") == text .. "\0")
    assert(value("return '" .. text .. "' == '" .. text .. "\0'") == false)
    assert(value("return" .. (" \t\v\f"):rep(length) .. digits) == tonumber(digits))
  end
  print(math.type(load("return " .. digits)()), load("return '" .. ("x"):rep(length), "=source"))
end
for _, name in ipairs { "ends", "functions", "function_", "els", "Nil", "andandandandandandand" } do
  print(load("local " .. name .. " = 1 return " .. name)())
end
