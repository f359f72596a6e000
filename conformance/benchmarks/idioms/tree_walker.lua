-- A small language: a scanner, a Pratt parser, and a visitor whose scopes are chained through __index.
local Scanner = {}; Scanner.__index = Scanner
local keywords = {var=true, ["while"]=true, ["if"]=true, ["else"]=true, fun=true, ["return"]=true}
function Scanner.new(src) return setmetatable({src=src, pos=1, line=1}, Scanner) end
function Scanner:peek() return self.src:sub(self.pos, self.pos) end
function Scanner:advance() local c = self:peek(); self.pos = self.pos + 1; return c end
function Scanner:next()
  while self:peek():match("%s") do if self:advance() == "\n" then self.line = self.line + 1 end end
  local c = self:advance()
  if c == "" then return {type="eof"} end
  if c:match("%d") then
    while self:peek():match("%d") do c = c .. self:advance() end
    return {type="num", value=tonumber(c), line=self.line}
  elseif c:match("[%a_]") then
    while self:peek():match("[%w_]") do c = c .. self:advance() end
    return {type=keywords[c] and c or "name", value=c, line=self.line}
  elseif c == "=" and self:peek() == "=" then c = c .. self:advance() end
  return {type=c, line=self.line}
end
local prec = {["=="]=1, ["<"]=2, ["+"]=3, ["-"]=3, ["*"]=4, ["%"]=4}
local function parse(src)
  local sc = Scanner.new(src); local tok = sc:next()
  local function take(t) local o = tok; assert(not t or o.type == t, "expected " .. tostring(t)); tok = sc:next(); return o end
  local function accept(t) if tok.type == t then return take() end end
  local expr, stmt
  local function primary()
    local t = take()
    if t.type == "num" then return {kind="Literal", value=t.value} end
    if t.type == "(" then local e = expr(0); take(")"); return e end
    if accept("(") then local a = expr(0); take(")"); return {kind="Call", name=t.value, arg=a} end
    if accept("=") then return {kind="Assign", name=t.value, value=expr(0)} end
    return {kind="Variable", name=t.value}
  end
  function expr(min)
    local left = primary()
    while (prec[tok.type] or 0) > min do local op = take().type; left = {kind="Binary", op=op, left=left, right=expr(prec[op])} end
    return left
  end
  function stmt()
    if accept("{") then local b = {kind="Block"}; while not accept("}") do table.insert(b, stmt()) end; return b
    elseif accept("while") then return {kind="While", cond=expr(0), body=stmt()}
    elseif accept("if") then return {kind="If", cond=expr(0), yes=stmt(), no=accept("else") and stmt()}
    elseif accept("fun") then return {kind="Fun", name=take().value, param=take().value, body=stmt()} end
    local n
    if accept("var") then n = {kind="Var", name=take("name").value}; take("="); n.value = expr(0)
    elseif accept("return") then n = {kind="Return", value=expr(0)} else n = expr(0) end
    take(";"); return n
  end
  return stmt()
end
local I = {}
function I:visit(n) return self["visit" .. n.kind](self, n) end
function I:visitLiteral(n) return n.value end
function I:visitVariable(n) return self.env[n.name] end
function I:visitVar(n) rawset(self.env, n.name, self:visit(n.value)) end
function I:visitAssign(n)
  local e = self.env
  while rawget(e, n.name) == nil do e = getmetatable(e).__index end
  e[n.name] = self:visit(n.value)
end
function I:visitBinary(n)
  local a, b, op = self:visit(n.left), self:visit(n.right), n.op
  if op == "+" then return a + b elseif op == "-" then return a - b elseif op == "*" then return a * b
  elseif op == "%" then return a % b elseif op == "<" then return a < b else return a == b end
end
function I:visitBlock(n)
  local saved = self.env
  self.env = setmetatable({}, {__index = saved})
  for _, s in ipairs(n) do self:visit(s); if self.ret then break end end
  self.env = saved
end
function I:visitWhile(n) while not self.ret and self:visit(n.cond) do self:visit(n.body) end end
function I:visitIf(n) if self:visit(n.cond) then self:visit(n.yes) elseif n.no then self:visit(n.no) end end
function I:visitFun(n) self.env[n.name] = {decl=n, closure=self.env} end
function I:visitReturn(n) self.ret = {self:visit(n.value)} end
function I:visitCall(n)
  local f, saved = self.env[n.name], self.env
  self.env = setmetatable({[f.decl.param] = self:visit(n.arg)}, {__index=f.closure})
  self:visit(f.decl.body)
  local r = self.ret[1]; self.ret = nil; self.env = saved
  return r
end
local sum = 0
for round = 1, 700 do
  local vm = setmetatable({env={}}, {__index=I})
  vm:visit(parse([[{ fun fib n { if n < 2 return n; else return fib(n - 1) + fib(n - 2); }
    var total = 0; var index = 0;
    while index < 60 { var square = index * index; if square % 3 == 0 total = total + square; else total = total - 1; index = index + 1; }
    return total + fib(8) + ]] .. round .. "; }"))
  sum = sum + vm.ret[1]
end
print(sum)
