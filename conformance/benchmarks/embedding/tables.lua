-- Rust builds a request, and reads a field of Lua's response.
local function respond(request)
  return { status = request.id % 10 == 0 and 404 or 200, length = #request.path }
end
return { rounds = 600000, passes_tables = true, step = respond }
