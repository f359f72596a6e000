-- What a constructor learns from a table that grows, such as the root of a tree, does not inflate all the others.
-- skip: gc-stress
local function node(line) return { line = line, column = 1, kind = "leaf" } end
local root, leaves = node(0), {}
for i = 1, 20000 do leaves[i] = false end
collectgarbage()
local before = collectgarbage("count")
for i = 1, #leaves do
  leaves[i] = node(i)
  if i % 4 == 0 and #root < 8 then root[#root + 1] = leaves[i] end
end
collectgarbage()
print((collectgarbage("count") - before) * 1024 / #leaves < 200)
