-- A hot store and load treat whole floats as integers, and refuse nil and NaN.
local function put(t, key) t[key] = "set"; return t[key] end
local list = { 0, 0, 0, 0 }
for i = 1, 3000 do put(list, i % 4 + 1) end
for _, key in ipairs { 1.0, 0, -0.0, -1, 2 ^ 53, 1 << 32 | 1, math.mininteger, 1.5, "1" } do
  local t = { 0 }
  put(t, key)
  print(t[1], t[0], t[1 << 53], t[key], #t)
end
print(pcall(put, list, 0 / 0))
print(pcall(put, list, nil))
