local function play(song, beats)
  local sum = 0
  for i = 1, beats do sum = sum + song.notes[i % 4 + 1] end
  return sum
end

local song, total = { notes = { 60, 62, 64, 65 } }, 0
for _ = 1, 1600 do total = total + play(song, 3) end
print(total)  --> 305600
