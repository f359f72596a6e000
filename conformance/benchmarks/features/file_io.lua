-- Writes a CSV file, then reads it by lines, by numbers and in blocks.
local path, total = os.tmpname(), 0
local ROWS = 100000
local N = 8
for _ = 1, N do
  local file = assert(io.open(path, "w"))
  for i = 1, ROWS do file:write(i, " widget,", i % 97, ",in stock\n") end
  file:close()

  for line in io.lines(path) do total = total + #line end

  file = assert(io.open(path))
  for _ = 1, ROWS * 0.3 do
    total = total + file:read("*n")
    file:read("*l")
  end
  file:seek("set")
  for block in file:lines(64) do total = total + #block end
  file:seek("set")
  total = total + #file:read("*a")
  file:close()
end
os.remove(path)
print(total)
