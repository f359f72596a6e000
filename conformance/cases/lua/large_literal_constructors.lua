-- A constructor means the same whether or not it is large enough to be stored as data.
local padding = "--" .. ("."):rep(40000) .. "\n"

local function show(value)
  if type(value) ~= "table" then return ("%q"):format(value) end
  local fields = {}
  for key, item in pairs(value) do fields[#fields + 1] = show(key) .. "=" .. show(item) end
  table.sort(fields)
  return "{" .. table.concat(fields, ",") .. "}"
end

for _, fields in ipairs {
  "",
  "nil, true, false, 1, -1, 1.5, -0.0, -0x8000000000000000, 1e999, 'a\\0b', [[long]];",
  "a = 1, ['b c'] = { d = {}, { {} } }, [2.0] = 'two', [-1] = 0, [true] = false, a = nil",
  "[1] = 'early', 'item', [1] = 'late'",
  ("0,"):rep(50) .. "[1] = 'after a batch', [51] = 'before one', 1",
  "1, 2, 1 + 2, { 4 }",
  "{ 1 }, math.pi, - -1, -'2', ('x'):rep(2)",
  "{ " .. padding .. "'inner' }, _VERSION",
  "[nil] = 1",
  "1, 2 3",
  "1, 'unfinished",
  "name",
} do
  local chunk, problem = load("return {" .. padding .. fields .. "}", "=data")
  if chunk then
    local ok, result = pcall(chunk)
    print(ok, show(result), ok and chunk() ~= result, ok and show(load(string.dump(chunk))()) == show(result))
  else
    print(problem)
  end
end

print(#load("return { 1, nil, 3 " .. padding .. "}")(), load("return #{ 1, 2 " .. padding .. "}")())
print(load("return " .. ("{"):rep(300) .. padding .. ("}"):rep(300)) == nil)
print(pcall(load("local t = {" .. padding .. "1,\n2 }\nerror('here')", "=lines")))
