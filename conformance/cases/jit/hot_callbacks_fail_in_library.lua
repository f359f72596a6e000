-- A hot comparator or replacement may fail, try to yield, or meet a new type.
local function before(a, b)
  if a.key == "yield" or b.key == "yield" then coroutine.yield() end
  if not (a.key and b.key) then error("no key", 2) end
  return a.key < b.key
end
local function sorted(last)
  local list = {}
  for i = 1, 300 do list[i] = { key = i * 7919 % 1009 } end
  list[301] = { key = last }
  table.sort(list, before)
  return list[1].key, list[301].key
end
print(sorted(2000))
print(sorted(-0.5))
print(pcall(sorted, false))
print(coroutine.resume(coroutine.create(sorted), "yield"))
local replacements = { a = "1", b = 2.5, c = false, d = {} }
local function replace(letter) return replacements[letter] end
print(#("a"):rep(2000):gsub(".", replace))
print(("abc"):gsub(".", replace))
print(pcall(string.gsub, "ad", ".", replace))
