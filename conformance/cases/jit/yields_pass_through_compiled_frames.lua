-- Values held in hot frames survive yields from metamethods, iterators, pcall and close handlers.
local yield = coroutine.yield
local lazy = setmetatable({}, { __index = function(_, k) return yield(k) end, __lt = function() return yield(0) end,
  __close = function() yield(0) end })
local function step(_, i) if i < 2 then return i + 1, yield(i) end end
local worker = coroutine.wrap(function()
  local whole, fraction = 0, 0.5
  for i = 1, 1000 do
    local guard <close> = lazy
    whole = whole + i * 3 + lazy[i] + (lazy < lazy and 1 or 0)
    for _, value in step, nil, 0 do fraction = fraction + value / 4 end
    local ok, value = pcall(function() if yield(i) > 1 then error(i) end; return 1 end)
    whole = whole + (ok and value or -value)
  end
  return nil, whole, fraction
end)
local resumes, request, whole, fraction = 0, worker()
while request do
  resumes = resumes + 1
  request, whole, fraction = worker(resumes < 5000 and 1 or 1.5)
end
print(resumes, whole, fraction)
