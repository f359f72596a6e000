-- Lines with NULs and trailing spaces, around the size of the reader's buffer, each after a longer one.
for _, ending in ipairs { "\n", "" } do
  for _, length in ipairs { 8193, 8192, 8191, 4097, 4096, 4095, 4094, 100, 2, 1 } do
    for _, unit in ipairs { "x", "\0", " ", "a\0 " } do
      local file <close> = io.tmpfile()
      local line = unit:rep(length):sub(1, length)
      file:write(line, "\n\n", line, ending):seek "set"
      local first, empty, last, after = file:read("l", "L", "L", "l")
      assert(first == line and empty == "\n" and last == line .. ending and after == nil)
    end
    print(length)
  end
end
