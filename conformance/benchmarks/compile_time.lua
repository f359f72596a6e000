-- Prints how long the JIT takes to compile warm functions of growing size: mihir compile_time.lua
local bodies = {
  straight = "sum = sum + point.x * N - list[N % 8 + 1] // 3; point.y = sum & 255",
  branches = "if (sum + N) % 3 == 0 then sum = sum + point.x else point.y = list[N % 8 + 1] end",
  loops = "for i = 1, #list do sum = sum + list[i] * N end",
}

local function warm_function(body, copies)
  local lines = { "local point, list = ... return function(sum)" }
  for n = 1, copies do lines[#lines + 1] = body:gsub("N", n) end
  lines[#lines + 1] = "return sum end"
  local f = assert(load(table.concat(lines, "\n")))({ x = 1, y = 2 }, { 1, 2, 3, 4, 5, 6, 7, 8 })
  for sum = 1, 20 do f(sum) end
  return f
end

ravi.jit(false)
for _, kind in ipairs { "straight", "branches", "loops" } do
  for _, copies in ipairs { 16, 160, 1600 } do
    local best = math.huge
    for _ = 1, 5 do
      local f = warm_function(bodies[kind], copies)
      local start = os.clock()
      ravi.compile(f)
      best = math.min(best, os.clock() - start)
    end
    print(("%-8s %4d copies %8.2f ms"):format(kind, copies, best * 1e3))
  end
end
