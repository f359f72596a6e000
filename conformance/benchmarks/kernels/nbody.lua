-- A ring of planets round a star, integrated by the leapfrog method.
local sqrt = math.sqrt

local bodies = { { x = 0, y = 0, z = 0, vx = 0, vy = 0, vz = 0, mass = 40 } }
for i = 1, 5 do
  local radius, angle = 3 * i + 2, 2.4 * i
  local speed = sqrt(40 / radius)
  bodies[#bodies + 1] = {
    x = radius * math.cos(angle), y = radius * math.sin(angle), z = 0.1 * i,
    vx = -speed * math.sin(angle), vy = speed * math.cos(angle), vz = 0.01,
    mass = 0.004 / i,
  }
end

local function advance(dt)
  for i = 1, #bodies do
    local a = bodies[i]
    for j = i + 1, #bodies do
      local b = bodies[j]
      local dx, dy, dz = a.x - b.x, a.y - b.y, a.z - b.z
      local squared = dx * dx + dy * dy + dz * dz
      local pull = dt / (squared * sqrt(squared))
      a.vx, a.vy, a.vz = a.vx - dx * b.mass * pull, a.vy - dy * b.mass * pull, a.vz - dz * b.mass * pull
      b.vx, b.vy, b.vz = b.vx + dx * a.mass * pull, b.vy + dy * a.mass * pull, b.vz + dz * a.mass * pull
    end
  end
  for _, body in ipairs(bodies) do
    body.x, body.y, body.z = body.x + dt * body.vx, body.y + dt * body.vy, body.z + dt * body.vz
  end
end

local function energy()
  local total = 0
  for i, a in ipairs(bodies) do
    total = total + 0.5 * a.mass * (a.vx ^ 2 + a.vy ^ 2 + a.vz ^ 2)
    for j = i + 1, #bodies do
      local b = bodies[j]
      total = total - a.mass * b.mass / sqrt((a.x - b.x) ^ 2 + (a.y - b.y) ^ 2 + (a.z - b.z) ^ 2)
    end
  end
  return total
end

local N = 1000000
for _ = 1, N do advance(0.01) end
print(string.format("%.8f", energy()))
