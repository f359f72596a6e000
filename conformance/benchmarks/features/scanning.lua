-- A tokeniser that reads one character at a time, with sub and with byte.
local source = ('local total = price * 12 + tax(rate, "north east") -- yearly\n'):rep(500)

local function is_letter(c) return c >= "a" and c <= "z" or c == "_" end
local function is_digit(c) return c >= "0" and c <= "9" end

local function tokenise(text)
  local tokens, i = {}, 1
  while i <= #text do
    local c, start = text:sub(i, i), i
    i = i + 1
    if is_letter(c) then
      while is_letter(text:sub(i, i)) do i = i + 1 end
    elseif is_digit(c) then
      while is_digit(text:sub(i, i)) do i = i + 1 end
    elseif c == '"' then
      while text:byte(i) ~= 34 do i = i + 1 end
      i = i + 1
    elseif c == "-" and text:sub(i, i) == "-" then
      while text:byte(i) ~= 10 do i = i + 1 end
    end
    if c ~= " " and c ~= "\n" then tokens[#tokens + 1] = text:sub(start, i - 1) end
  end
  return tokens
end

local function rot13(text)
  local out = {}
  for i = 1, #text do
    local byte = text:byte(i)
    out[i] = string.char(byte >= 97 and byte <= 122 and (byte - 84) % 26 + 97 or byte)
  end
  return table.concat(out)
end

local count = 0
local N = 300
for _ = 1, N do count = count + #tokenise(rot13(source)) end
print(count)
