-- Annotations as checks: a bad value is refused where it enters, not where it finally does harm.
local function mean(samples: number[])
  local sum: number
  for i = 1, #samples do sum = sum + samples[i] end
  return sum / #samples
end

local function read_samples(text: string)
  local samples: number[] = {}
  for word in text:gmatch("%S+") do
    samples[#samples + 1] = tonumber(word) -- A plain table would take the nil, and lose the rest.
  end
  return samples
end

local function problem(...) return select(2, pcall(...)):match(": (.*)") end

print(mean(read_samples "3 4.5 6"))  --> 4.5
print(problem(read_samples, "3 four 6"))  --> number expected
print(problem(mean, { 3, 4.5, 6 }))  --> number[] expected
print(problem(function() return read_samples("1 2")[3] end))  --> array out of bounds

-- A user type is a metatable in the registry.
local Account = {}
debug.getregistry().Account = Account

local function deposit(account: Account, cents: integer)
  account.cents = account.cents + cents
  return account.cents
end

local account = setmetatable({ cents = 0 }, Account)
print(deposit(account, 250.0))  --> 250
print(problem(deposit, account, 2.5))  --> integer expected
print(problem(deposit, { cents = 0 }, 1))  --> type mismatch: expected Account
