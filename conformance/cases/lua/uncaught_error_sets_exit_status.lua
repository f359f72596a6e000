-- An uncaught error closes pending variables, goes to standard error, and ends the program with status 1.
local guard <close> = setmetatable({}, { __close = function() print("closed") end })
local function fail(record) return record.missing.field end
print("before")
fail {}
