-- Big integers with float digits, as code written for Lua 5.1 has them.
local BASE = 1e7
local Big = {}; Big.__index = Big
local function norm(r) while #r > 1 and r[#r] == 0 do r[#r] = nil end return setmetatable(r, Big) end
local function big(n)
  if type(n) == "table" then return n end
  local r = {}
  repeat r[#r + 1] = n % BASE; n = math.floor(n / BASE) until n == 0
  return norm(r)
end
function Big.__add(a, b)
  a, b = big(a), big(b)
  local r, carry = {}, 0
  for i = 1, math.max(#a, #b) do
    local s = (a[i] or 0) + (b[i] or 0) + carry
    if s >= BASE then r[i], carry = s - BASE, 1 else r[i], carry = s, 0 end
  end
  r[#r + 1] = carry
  return norm(r)
end
function Big.__mul(a, b)
  a, b = big(a), big(b)
  local r = {}
  for i = 1, #a + #b do r[i] = 0 end
  for i = 1, #a do
    local carry = 0
    for j = 1, #b do
      local t = r[i + j - 1] + a[i] * b[j] + carry
      carry = math.floor(t / BASE); r[i + j - 1] = t % BASE
    end
    r[i + #b] = carry
  end
  return norm(r)
end
function Big.__pow(a, n) local r = big(1); while n > 0 do if n % 2 == 1 then r = r * a end n = math.floor(n / 2); if n > 0 then a = a * a end end return r end
function Big:__tostring() local t = { ("%d"):format(self[#self]) }; for i = #self - 1, 1, -1 do t[#t + 1] = ("%07d"):format(self[i]) end return table.concat(t) end
local f = big(1)
for i = 2, 4000 do f = i * f end
local a, b = big(0), big(1)
for _ = 1, 20000 do a, b = b, a + b end
local sum = 0
for d in (tostring(f) .. tostring(a) .. tostring(big(7) ^ 50000)):gmatch("%d") do sum = sum + d end
print(("%d"):format(sum))
