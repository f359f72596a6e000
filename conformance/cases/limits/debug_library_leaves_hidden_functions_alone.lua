-- A hook that writes to the upvalues of whatever temporaries it finds cannot break a constructor of data.
local chunk = load("return {" .. (" "):rep(33000) .. "1}")
debug.sethook(function()
  local _, value = debug.getlocal(2, 1)
  if type(value) == "function" and value ~= chunk then debug.setupvalue(value, 1, 42) end
end, "", 1)
local result = chunk()
debug.sethook()
print(#result)
