-- A hot resume copes with a coroutine that returns, fails, is dead, is running or is closed with pending variables.
local function resume(co, value) return coroutine.resume(co, value) end
local function echo()
  return coroutine.create(function(order)
    local guard <close> = setmetatable({}, { __close = function(_, problem) print("closed", problem) end })
    while true do
      if order == "return" then return 1, 2, 3 elseif order == "fail" then error("failed", 0) end
      if order == "self" then print(resume(coroutine.running())) end
      order = coroutine.yield(order)
    end
  end)
end
for _, order in ipairs { "return", "fail", "self" } do
  local co = echo()
  for i = 1, 1000 do resume(co, i) end
  print(resume(co, order))
  print(resume(co, 1))
  print(coroutine.close(co))
end
print(pcall(resume, "thread"))
