-- Seeded patterns, malformed ones included, give the reference's matches, captures and errors.
-- skip: gc-stress
math.randomseed(1)
local function pick(list) return list[math.random(#list)] end
local function join(parts, most)
  local text = ""
  for _ = 1, math.random(0, most) do text = text .. pick(parts) end
  return text
end
local items = {
  "a", "b", " ", ".", "ab", "%a", "%s", "%S", "%d", "%%", "\0", "[ab]", "[^a]", "[a-c]", "[%a-]", "[a-%%]",
  "*", "*", "+", "+", "-", "-", "?", "(", ")", "()", "(.-)", "(.*)", "(%w+)", "%1", "%2",
  "%bab", "%b()", "%f[a]", "%f[%z]", "%f[^a]", "^", "$", "%", "[", "]",
}
local pieces = { "a", "a", "b", " ", "1", "ab", "(", ")", "\0", "]", "-", "^", "$", "\200", "aaaaaaaa", "        " }
local replacements = {
  "", "x", "<%0>", "%1%%", "%2", "%", 12, { a = "A", b = false, ab = {}, 2.5 }, string.upper,
  function(first, second) return second or first ~= "a" and first .. first end,
  setmetatable({}, { __index = function(_, key) return key == "a" and "Z" end }),
}
local function all(subject, pattern, start)
  local found = {}
  for first, second in subject:gmatch(pattern, start) do found[#found + 1] = first .. "," .. tostring(second) end
  return table.concat(found, "|")
end

for _ = 1, 3000 do
  local subject, pattern, start = join(pieces, 10), join(items, 5), pick { 1, 1, 1, 2, -3, 0, 40 }
  print(("%q %q"):format(subject, pattern), start)
  print(pcall(string.find, subject, pattern, start))
  print(pcall(string.match, subject, pattern))
  print(pcall(all, subject, pattern, start))
  print(pcall(string.gsub, subject, pattern, pick(replacements), pick { 100, 100, 2, 0 }))
end
