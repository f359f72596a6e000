-- A set that `next` drains, to which old members return, and which is then asked again and again if it is empty.
local set, members = {}, {}
for i = 1, 3000 do
  members[i] = {}
  set[members[i]] = i
end

local sum, returned = 0, {}
while next(set) do
  local member, i = next(set)
  set[member], sum = nil, sum + i
  local earlier = members[i // 100 + 1]
  if not set[earlier] and not returned[earlier] and i > 100 then set[earlier], returned[earlier] = 0, true end
end
print(sum, next(set))

set[members[1]], set[members[3000]] = "first", "last"
local count = 0
for _ in pairs(set) do count = count + 1 end
print(count, set[members[1]], set[members[3000]], set[members[2]])
