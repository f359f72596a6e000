-- A pattern, a subject, a replacement and a start.
local pattern, subject, replacement, start = table.unpack(parts())
subject, start = subject or "ab (c) 12", start and (start:byte() or 0) % 16 - 8

-- Backtracking is exponential in the repeats.
if select(2, pattern:gsub("[*+?-]", "")) > 6 then return "" end

try(string.find, subject, pattern, start)
try(string.find, subject, pattern, start, true)
try(string.match, subject, pattern, start)
try(string.gsub, subject, pattern, replacement or "<%0>", start)
try(string.gsub, subject, pattern, note)
try(string.gsub, subject, pattern, { a = "A", b = false, [1] = 1.5 })
try(function()
  for first, second in subject:gmatch(pattern, start) do note(first, second) end
end)
return report()
