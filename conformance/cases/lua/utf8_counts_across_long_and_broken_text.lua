-- Lengths and offsets are the reference's wherever in a long text an odd sequence lies.
for _, odd in ipairs { "", "\u{d800}", "\u{7fffffff}", "\x80", "\xc0\x80", "\xe2\x82", "\xfe" } do
  for _, copies in ipairs { 0, 1, 6, 7, 40 } do
    local half = ("aé€\u{10000}"):rep(copies)
    local text = half .. odd .. half
    for _, lax in ipairs { false, true } do
      print(utf8.len(text, 1, -1, lax))
      print(utf8.len(text, 1, #text // 2, lax))
      print(pcall(function() return select("#", utf8.codepoint(text, 1, -1, lax)) end))
      print(pcall(function()
        local sum = 0
        for position, code in utf8.codes(text, lax) do sum = sum + position * code end
        return sum
      end))
    end
    for _, count in ipairs { 0, 1, 64, 65, 66, 8 * copies + 1, 8 * copies + 2, -1, -65, math.mininteger } do
      print(count, pcall(utf8.offset, text, count))
    end
  end
end
