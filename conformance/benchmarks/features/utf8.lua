-- Counting, decoding, slicing and encoding UTF-8.
-- needs: Lua 5.4
local text = ("Größe, 温度 and скорость 🙂 "):rep(100)
local total = 0
local N = 1000
for _ = 1, N do
  local shifted = {}
  for _, code in utf8.codes(text) do shifted[#shifted + 1] = utf8.char(code + 1) end
  total = total + utf8.len(table.concat(shifted))
  for i = 1, 200, 5 do total = total + utf8.codepoint(text, utf8.offset(text, i)) end
  for character in text:gmatch(utf8.charpattern) do total = total + #character end
end
print(total)
