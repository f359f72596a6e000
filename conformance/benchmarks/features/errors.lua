-- Protected calls that mostly succeed, and errors with strings and tables.
local function validate(i)
  if i % 10 == 0 then error("not a valid quantity") end
  if i % 15 == 0 then error { code = 422 } end
  if i % 49 == 0 then return i + nil end
  return assert(i > 0, "negative") and i
end
local function handle(i) return validate(i) + 1 end
local function describe(problem) return type(problem) end

local total, failures = 0, 0
local N = 2000000
for i = 1, N do
  local ok, result = pcall(handle, i)
  if ok then total = total + result else failures = failures + 1 end
  if i % 7 == 0 and not xpcall(handle, describe, i) then failures = failures + 1 end
end
print(total, failures)
