-- `expect "a 1" (f())` compares values with the text that they print as, joined by spaces.
return function(expected)
  return function(...)
    local values = table.pack(...)
    for i = 1, values.n do values[i] = tostring(values[i]) end
    local actual = table.concat(values, " "):gsub("[^ ]*%.lua:%d+:", "HERE:")
    if actual ~= expected then error(("expected %q, got %q"):format(expected, actual), 2) end
  end
end
