-- Short-lived objects, and a slow turnover, beside a large live heap.
local LIVE = 400000
local accounts = {}
for id = 1, LIVE do accounts[id] = { id = id, balance = 0, history = { id } } end

local recent, total = {}, 0
local N = 1500000
for i = 1, N do
  local payment = { from = accounts[i % LIVE + 1], amounts = { i % 100, 1 } }
  recent[i % 64 + 1] = payment
  payment.from.balance = payment.from.balance + payment.amounts[1]
  if i % 20 == 0 then payment.from.history = { i } end
end
for _, account in ipairs(accounts) do total = total + account.balance + account.history[1] end
print(total)
