-- "pattern too complex" comes at the reference's depth, which only captures and repetitions that matched add to.
local subject = ("ab"):rep(300)
for _, unit in ipairs { "a?b", "a*b", "a+b", "a-b", "x*ab" } do
  for _, frame in ipairs { "^%s", "^(%s)", "^()%s()" } do
    for count = 196, 201 do print(unit, frame, count, pcall(string.find, subject, frame:format(unit:rep(count)))) end
  end
end
