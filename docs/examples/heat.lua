-- Annotations as facts: heat spreads along a rod held in plain arrays of floats, so the inner loop checks no types.
-- `mihir --list` shows its typed instructions, and `mihir --dump-asm` its machine code.
local function spread(from: number[], to: number[], rate: number)
  for i = 2, #from - 1 do
    local here: number = from[i]
    to[i] = here + rate * (from[i - 1] - 2.0 * here + from[i + 1])
  end
end

local CELLS <const> = 201
local rod: number[], spare: number[] = table.numarray(CELLS), table.numarray(CELLS)

-- A slice shares the array's memory.
local middle: number[] = table.slice(rod, 96, 11)
for i = 1, #middle do middle[i] = 100 end

for _ = 1, 2000 do
  spread(rod, spare, 0.25)
  rod, spare = spare, rod
end
print(("%.1f %.1f %.1f"):format(rod[51], rod[101], rod[151]))  --> 4.0 13.8 4.0
