-- A hot multiple assignment uses the old table and index, and permutes locals, fields and upvalues.
local up = 1
local function shuffle(t, other, i)
  local a, b, c, first = 1, 2, 3, t
  for _ = 1, 1001 do
    a, b, c, up = b, c, up, a
    t[i], i, t, other = a, i % 2 + 1, other, t
    t.x, other.x = other.x, t.x + 1
  end
  return a, b, c, up, first[1], first[2], t.x, other.x
end
for _ = 1, 3 do print(shuffle({ x = 0 }, { x = 0.5 }, 1)) end
