-- A table costs nothing if it does not outlive the compiled code that makes it. `mihir --escape-report` says which do.
local function length(vector) return math.sqrt(vector.x ^ 2 + vector.y ^ 2) end

local function walk(steps)
  local distance, milestones = 0.0, {}
  for i = 1, steps do
    local stride = { x = 3.0 * (i % 2), y = 4.0 }
    distance = distance + length(stride)
    if i % 100 == 0 then
      milestones[#milestones + 1] = { step = i, distance = distance }
    end
  end
  return milestones
end

local milestones = walk(10000)
print(#milestones, milestones[100].distance)  --> 100	45000.0
