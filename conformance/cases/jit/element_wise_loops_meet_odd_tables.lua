-- Loops that run in vectors give the same as one element at a time, whatever the tables hold and however they overlap.
local loops = {
  function(a, b, _, first, last) for i = first, last do a[i] = a[i] + 0.5 * b[i] end end,
  function(a, b, k, first, last) for i = first, last do a[i] = b[i + k] end end,
  function(a, b, k, first, last) for i = first, last do a[i + k] = a[i] - b[i] end end,
  function(a, b, _, first, last) for i = first, last do a[i] = (b[i - 1] + b[i + 1]) / 3 end end,
  function(a, b, _, first, last) for i = first, last do a[i], b[i] = b[i], a[i] end end,
  function(a, b, _, first, last) for i = first, last do a[i] = 1; b[i] = b[i] + b[i] end end,
  function(a, b, k, first, last) for i = first, last do a[i] = 1; b[i + k] = 2.5 end end,
  function(a, _, _, first, last) for i = first, last do a[i] = true end end,
  function(a, _, _, first, last) for i = first, last do a[i] = nil end end,
  function(a, b, _, first, last) for i = first, last do b[i] = a[i] + 1 end end,
  function(_, b, k, first, last) for i = first, last do b[i], b[i + k] = "x", "y" end end,
}
local kinds = { function(i) return i + 0.25 end, function(i) return i * 3 end }

local function filled(size, kind)
  local t = {}
  for i = 1, size do t[i] = kind(i) end
  return t
end

local function digest(hash, t)
  for i = -4, 48 do
    for _, byte in ipairs { tostring(t[i]):byte(1, -1) } do hash = (hash * 31 + byte) % 1000000007 end
  end
  return hash
end

for number, original in ipairs(loops) do
  for _, kind in ipairs(kinds) do
    -- A copy has feedback of its own.
    local loop, hash = load(string.dump(original)), 0
    for round = 1, 130 do loop(filled(40, kind), filled(round % 2 == 0 and number >= 10 and 1 or 40, kind), 1, 2, 38) end
    for _, odd in ipairs { "same", 7, 7.5, false, "12" } do
      for k = -5, 5 do
        local a = filled(40, kind)
        local b = k % 2 == 0 and a or filled(({ [5] = 25, [-1] = 5, [-3] = 0, [-5] = 8 })[k] or 40, kind)
        if k == -5 and odd == 7 then b[30] = 1 end
        if odd ~= "same" then a[20 + k] = odd end
        local ok = pcall(loop, a, b, k, 6, k == 3 and 44 or 34)
        hash = digest(digest(hash + (ok and 1 or 0), a), b)
      end
    end
    print(number, hash)
  end
end
