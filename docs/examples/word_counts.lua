-- A program with one slow function in it. `mihir --profile` finds it.
local function make_text(words)
  local parts, seed = {}, 1
  for i = 1, words do
    seed = seed * 48271 % 2147483647
    parts[i] = "word" .. seed % 2000
  end
  return table.concat(parts, " ")
end

-- A table keyed by the word would make this a single lookup.
local function find_entry(entries, word)
  for _, entry in ipairs(entries) do
    if entry.word == word then return entry end
  end
  entries[#entries + 1] = { word = word, count = 0 }
  return entries[#entries]
end

local function count_words(text)
  local entries = {}
  for word in text:gmatch("%w+") do
    local entry = find_entry(entries, word)
    entry.count = entry.count + 1
  end
  return entries
end

print(#count_words(make_text(100000)))  --> 2000
