-- The sign of a zero from which zero is taken depends on how the second one is written.
local NONE <const> = 0
local function differences(x, zero) return x - 0, x - NONE, x - 1 // 8, (x * 1) - 0, x - 0.0, x - zero end
local object = setmetatable({}, { __sub = function(_, n) return "sub " .. n end, __mul = function(self) return self end })
for _, x in ipairs { -0.0, 0.0, 0, 7, -2.5, "-0.0", object } do
  for _ = 1, 2000 do differences(x, 0) end
  print(differences(x, 0))
end
print(-0.0 - 0, 0.0 - 0, 0 - 0)
print(pcall(function() local t = {} return t.missing - 0 end))
print(pcall(function() local t = {} t = t - 0 end))
print(pcall(function() local n = 3 return (n - 0).field end))
print(pcall(function() local n = 3 return (n - 0)() end))
