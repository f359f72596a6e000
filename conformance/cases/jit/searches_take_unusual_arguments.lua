-- Hot calls of `find` and `match` meet other arguments, many captures, no match and errors.
local function find(...) local s, pattern, init = ... return string.find(s, pattern, init) end
local function match(s, pattern, init) return select("#", s:match(pattern, init)), (s:match(pattern, init)) end
local function plain(s, text) local first, last, extra = s:find(text, 2, true) return first, last, extra end
local total = 0
for i = 1, 4000 do
  local line = "key" .. i .. " = value"
  local _, last, name = find(line, "(%w+) =", i % 3 == 0 and 2 or nil)
  total = total + last + #name + match(line, "(%d)(%d*)", -20) + (plain(line, "1 ") or 0)
end
print(total)
for _, f in ipairs { find, match } do
  print(f("abc", "x"))
  print(f("abc", "", 10))
  print(f("abc", "()", 2.0))
  print(f("12345", 34, "1"))
  print(f(("ab"):rep(10), ("(.)"):rep(20)))
  print(pcall(f, "abc", "(a"))
  print(pcall(f, "abc", "[a"))
  print(pcall(f, "abc", "a", 1.5))
end
print(plain("a.b.c", "."))
