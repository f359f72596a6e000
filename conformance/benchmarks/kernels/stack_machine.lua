-- A bytecode interpreter that adds up the lengths of Collatz sequences.
local code = {
  { "load", "n" }, { "push", 1 }, { "equal" }, { "jump_if", 26 },
  { "load", "steps" }, { "push", 1 }, { "add" }, { "store", "steps" },
  { "load", "n" }, { "even" }, { "jump_if", 20 },
  { "load", "n" }, { "push", 3 }, { "multiply" }, { "push", 1 }, { "add" }, { "store", "n" }, { "jump", 1 }, { "halt" },
  { "load", "n" }, { "halve" }, { "duplicate" }, { "store", "n" }, { "drop" }, { "jump", 1 },
  { "halt" },
}

local function run(variables)
  local stack, top, pc = {}, 0, 1
  while true do
    local op, operand = code[pc][1], code[pc][2]
    pc = pc + 1
    if op == "load" then top = top + 1; stack[top] = variables[operand]
    elseif op == "push" then top = top + 1; stack[top] = operand
    elseif op == "store" then variables[operand] = stack[top]; top = top - 1
    elseif op == "add" then top = top - 1; stack[top] = stack[top] + stack[top + 1]
    elseif op == "multiply" then top = top - 1; stack[top] = stack[top] * stack[top + 1]
    elseif op == "equal" then top = top - 1; stack[top] = stack[top] == stack[top + 1]
    elseif op == "even" then stack[top] = stack[top] % 2 == 0
    elseif op == "halve" then stack[top] = math.floor(stack[top] / 2)
    elseif op == "duplicate" then top = top + 1; stack[top] = stack[top - 1]
    elseif op == "drop" then top = top - 1
    elseif op == "jump" then pc = operand
    elseif op == "jump_if" then
      if stack[top] then pc = operand end
      top = top - 1
    else return variables.steps end
  end
end

local total = 0
local N = 20000
for n = 1, N do total = total + run { n = n, steps = 0 } end
print(total)
