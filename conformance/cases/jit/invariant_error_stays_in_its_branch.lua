-- An invariant operation that would fail is not run ahead of the test that guards it, nor in a loop with no trips.
local function run(n, record, divisor)
  local total = 0
  for i = 1, n do
    total = total + 1
    if record then total = total + record.inner.value end
    if divisor ~= 0 then total = total + 100 // divisor + i % divisor end
  end
  return total
end
for _ = 1, 300 do run(10, { inner = { value = 2 } }, 7) end
print(run(10, nil, 7), run(10, { inner = { value = 2 } }, 0), run(0, {}, 7))
print(pcall(run, 1, {}, 7))
