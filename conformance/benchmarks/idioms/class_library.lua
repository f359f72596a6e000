-- A class library with static members, mixins and super calls, whose one constructor serves every class.
local function class(name, super)
  local dict = {}; dict.__index = dict
  local c = { name = name, super = super, static = {}, __instanceDict = dict, subclasses = setmetatable({}, {__mode = "k"}) }
  setmetatable(c.static, { __index = function(_, k) local v = rawget(dict, k); if v == nil and super then return super.static[k] end return v end })
  if super then for k, v in pairs(super.__instanceDict) do if k ~= "__index" then dict[k] = v end end super.subclasses[c] = true end
  function c.static:allocate() return setmetatable({ class = self }, self.__instanceDict) end
  function c.static:new(...) local o = self:allocate(); o:initialize(...); return o end
  function c.static:isSubclassOf(o) return type(o) == "table" and type(self.super) == "table" and (self.super == o or self.super:isSubclassOf(o)) end
  function c.static:include(m) for k, v in pairs(m) do self[k] = v end return self end
  function dict:isInstanceOf(k) return self.class == k or self.class:isSubclassOf(k) end
  return setmetatable(c, { __index = c.static, __call = function(self, ...) return self:new(...) end, __newindex = function(_, k, v) dict[k] = v end })
end
local Money = class("Money")
function Money:initialize(cents) self.cents = cents end
function Money.__add(a, b) return Money(a.cents + b.cents) end
function Money.__lt(a, b) return a.cents < b.cents end
local Item = class("Item"):include { describe = function(self) return self.class.name .. ":" .. self.id end }
function Item:initialize(id, cents) self.id = id; self.base = Money(cents) end
function Item:price() return self.base end
local Book = class("Book", Item)
function Book:initialize(id, cents, pages) Item.initialize(self, id, cents); self.pages = pages end
function Book:price() return Item.price(self) + Money(self.pages % 7) end
local Ebook = class("Ebook", Book)
function Ebook:initialize(id, ...) Ebook.super.initialize(self, id, ...); self.drm = id % 2 == 0 end
function Ebook:price() return Ebook.super.price(self) + Money(self.drm and 5 or 0) end
local Food = class("Food", Item)
local kinds, sum, books = { Item, Book, Ebook, Food }, Money(0), 0
for order = 1, 25000 do
  local cart = {}
  for i = 1, 12 do cart[i] = kinds[(order + i * i) % 4 + 1]:new(i, order % 100 + i, 100 + i) end
  local best = cart[1]
  for _, it in ipairs(cart) do
    sum = sum + it:price()
    if it:isInstanceOf(Book) then books = books + 1 end
    if best.base < it.base then best = it end
  end
  books = books + #best:describe()
end
print(sum.cents, books)
