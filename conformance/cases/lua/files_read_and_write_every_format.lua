-- Files give the reference's results and failures for each format, mode and state.
local path = os.tmpname()
local function show(...)
  local values = table.pack(...)
  for i = 1, values.n do
    local value = values[i]
    values[i] = io.type(value) or string.format("%q", value):gsub(path:gsub("%p", "%%%0"), "PATH")
  end
  print(table.concat(values, " "))
end
local function holding(text)
  local file = assert(io.open(path, "w+b"))
  file:write(text):seek("set")
  return file
end

for _, text in ipairs { "", "\n", "a\r\n\0b", " 0x1p4 -.5e1x", "1e+", "0x", ("9"):rep(200), ("9"):rep(201), "- 1" } do
  for _, formats in ipairs { {}, { "L", "l", "l" }, { "n", "*n", 1 }, { 0, 1, 2, "a", "a", 0 }, { 100000 } } do
    local file <close> = holding(text)
    show(file:read(table.unpack(formats)))
    show(file:seek())
  end
end

local file = holding("")
show(file:write(1, " ", 1.0, " ", -0.0, " ", 2 ^ 63, " ", 0.1, " ", math.mininteger))
show(file:seek("set"), file:read("a"))
show(file:seek("set", -1))
show(pcall(file.write, file, true))
show(pcall(file.read, file, "x"))
show(pcall(file.seek, file, "middle"))
show(pcall(file.setvbuf, file))
show(pcall(file.read, 1))

local follower = assert(io.open(path))
show(follower:read("a"), follower:read("l"))
file:seek("end")
file:write("grown\n"):flush()
show(follower:read("l"))
show(follower:write("x"))
show(follower:close(), file:close(), tostring(file))
show(pcall(file.close, file))
show(pcall(file.lines, file))

holding(("x"):rep(100000) .. "\n1\n2"):close()
local lines, _, _, handle = io.lines(path)
show(#lines(), lines(), lines())
show(lines())
show(handle, pcall(lines))
for a, b in io.lines(path, 99999, "L") do show(#a, b) end

show(os.remove(path))
show(os.remove(path))
show(os.rename(path, path))
show(io.open(path))
show(io.open("."):read(1))
show(pcall(io.open("."):lines()))
show(pcall(io.lines, path))
show(pcall(io.input, path))
show(pcall(io.open, path, "rw"))
show(io.stdout:close())

local command = io.popen("echo out; exit 3")
show(command:read("a"), command:close())
show(os.execute("kill -s KILL $$"))
show(os.execute())
