-- Entities of many shapes, systems that filter them by name, and vectors with operators.
local vec = {}; vec.__index = vec
local function V(x, y) return setmetatable({x = x or 0, y = y or 0}, vec) end
function vec.__add(a, b) return V(a.x + b.x, a.y + b.y) end
function vec.__sub(a, b) return V(a.x - b.x, a.y - b.y) end
function vec.__mul(a, b) if type(a) == "number" then return V(a * b.x, a * b.y) end return V(a.x * b, a.y * b) end
function vec:len() return math.sqrt(self.x ^ 2 + self.y ^ 2) end
local world = {entities = {}, systems = {}, nextId = 0}
function world:spawn(e) self.nextId = self.nextId + 1; e.id = self.nextId; self.entities[#self.entities + 1] = e end
function world:system(filter, fn) table.insert(self.systems, {filter = filter, process = fn}) end
local function all(...)
  local names = {...}
  return function(e) for _, n in ipairs(names) do if e[n] == nil then return false end end return true end
end
function world:update(dt)
  self.grid = {}
  for _, s in ipairs(self.systems) do
    for _, e in ipairs(self.entities) do if s.filter(e) then s.process(e, dt) end end
  end
  for i = #self.entities, 1, -1 do if self.entities[i].dead then table.remove(self.entities, i) end end
end
local hits = 0
world:system(all("pos", "vel"), function(e, dt)
  e.pos = e.pos + e.vel * dt
  if e.pos.x < 0 or e.pos.x > 800 then e.vel.x = -e.vel.x end
  if e.pos.y < 0 or e.pos.y > 600 then e.vel.y = -e.vel.y end
end)
world:system(all("ttl"), function(e, dt) e.ttl = e.ttl - dt; if e.ttl <= 0 then e.dead = true end end)
world:system(all("gun", "pos"), function(e, dt)
  e.gun.cool = e.gun.cool - dt
  if e.gun.cool <= 0 then e.gun.cool = 1; world:spawn{pos = V(e.pos.x, e.pos.y), vel = 3 * e.vel, ttl = 2, damage = 1} end
end)
world:system(all("pos"), function(e)
  local key = math.floor(e.pos.x / 40) + 100 * math.floor(e.pos.y / 40)
  local cell = world.grid[key] or {}; world.grid[key] = cell
  for _, o in ipairs(cell) do
    if o.hp and e.damage and (o.pos - e.pos):len() < 9 then o.hp = o.hp - e.damage; o.flash = 0.125; hits = hits + 1 end
  end
  cell[#cell + 1] = e
end)
world:system(all("flash"), function(e, dt) e.flash = e.flash - dt; if e.flash <= 0 then e.flash = nil end end)
for i = 1, 400 do
  local e = {pos = V(i * 37 % 800, i * 91 % 600)}
  if i % 5 > 0 then e.vel = V(i % 40 - 20, i % 27 - 13) end
  if i % 2 == 0 then e.hp = 100 end
  if e.vel and i % 3 == 0 then e.gun = {cool = i % 8 / 8} end
  if i % 7 == 0 then e.sprite = "tree" end
  world:spawn(e)
end
for _ = 1, 1500 do world:update(1 / 64) end
print(hits, world.nextId, #world.entities)
