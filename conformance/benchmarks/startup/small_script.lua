-- A script that touches each common library once and is over before anything gets hot.
local counts = {}
for word in ("the quick brown fox jumps over the lazy dog and the cat"):gmatch("%a+") do
  counts[word] = (counts[word] or 0) + 1
end
local words = {}
for word in pairs(counts) do table.insert(words, word) end
table.sort(words, function(a, b) return a > b end)
for word in coroutine.wrap(function() for _, word in ipairs(words) do coroutine.yield(word) end end) do
  io.write(string.format("%-6s %d %.2f\n", word:gsub("^%l", string.upper), counts[word], math.sqrt(#word)))
end
