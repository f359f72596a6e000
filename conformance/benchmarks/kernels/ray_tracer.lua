-- Spheres, a floor, shadows and reflections, on vectors with operators.
local Vector = {}
Vector.__index = Vector
local function vector(x, y, z) return setmetatable({ x = x, y = y, z = z }, Vector) end
function Vector.__add(a, b) return vector(a.x + b.x, a.y + b.y, a.z + b.z) end
function Vector.__sub(a, b) return vector(a.x - b.x, a.y - b.y, a.z - b.z) end
function Vector.__mul(a, k) return vector(a.x * k, a.y * k, a.z * k) end
function Vector:dot(other) return self.x * other.x + self.y * other.y + self.z * other.z end
function Vector:unit() return self * (1 / math.sqrt(self:dot(self))) end

local Sphere = {}
Sphere.__index = Sphere
function Sphere:distance(origin, direction)
  local offset = self.centre - origin
  local along = offset:dot(direction)
  local discriminant = along * along - offset:dot(offset) + self.radius * self.radius
  if along > 0 and discriminant > 0 then return along - math.sqrt(discriminant) end
end
function Sphere:normal(point) return (point - self.centre):unit() end

local Floor = {}
Floor.__index = Floor
function Floor:distance(origin, direction)
  if direction.y < 0 then return (self.height - origin.y) / direction.y end
end
function Floor:normal() return vector(0, 1, 0) end

local scene = { setmetatable({ height = -1, colour = vector(0.8, 0.8, 0.8), shine = 0.2 }, Floor) }
for i = 1, 7 do
  local sphere = { centre = vector(1.3 * i - 5.2, i % 3 * 0.4 - 0.3, 5 + i % 2 * 1.5), radius = 0.6 }
  sphere.colour, sphere.shine = vector(i / 7, 0.5, 1 - i / 7), 0.5
  table.insert(scene, setmetatable(sphere, Sphere))
end
local light = vector(-1, 2, -1):unit()

local function nearest(origin, direction)
  local found, least = nil, math.huge
  for _, object in ipairs(scene) do
    local distance = object:distance(origin, direction)
    if distance and distance > 1e-6 and distance < least then found, least = object, distance end
  end
  return found, least
end

local function trace(origin, direction, depth)
  local object, distance = nearest(origin, direction)
  if not object then return vector(0.2, 0.3, 0.5) end
  local point = origin + direction * distance
  local normal = object:normal(point)
  local lit = nearest(point, light) and 0 or math.max(0, normal:dot(light))
  local colour = object.colour * (0.1 + lit)
  if depth == 0 then return colour end
  return colour + trace(point, direction - normal * (2 * direction:dot(normal)), depth - 1) * object.shine
end

local SIZE, total = 400, 0
for y = 1, SIZE do
  for x = 1, SIZE do
    local colour = trace(vector(0, 0, 0), vector(x / SIZE - 0.5, 0.5 - y / SIZE, 0.7):unit(), 3)
    total = total + math.floor(255 * math.min(1, (colour.x + colour.y + colour.z) / 3))
  end
end
print(total)
