local write = io.stdout.write
local function misuse(a, b) write(a .. b) end
local message
for _ = 1, 3000 do message = select(2, pcall(misuse, "x", "y")) end
print(message)
