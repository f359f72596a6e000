-- A seed gives the reference's numbers for every form of call.
for _, seed in ipairs { { 0 }, { 42 }, { -1, 7 }, { math.mininteger, math.maxinteger } } do
  print(math.randomseed(table.unpack(seed)))
  for _ = 1, 20 do
    print(("%a"):format(math.random()), math.random(0), math.random(1), math.random(5), math.random(-8, 7))
    print(math.random(math.mininteger, math.maxinteger), math.random(-1, math.maxinteger), pcall(math.random, 2, 1))
  end
end
