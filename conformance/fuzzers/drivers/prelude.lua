local input = ...
local lines = {}

-- Notes what a call returns or raises, and passes that on.
local function note(...)
  for i = 1, select("#", ...) do lines[#lines + 1] = ("%q"):format((select(i, ...))) end
  return ...
end

local function try(f, ...) return note(pcall(f, ...)) end
local function report() return table.concat(lines, " ") end

-- The parts of the input between line breaks.
local function parts()
  local list = {}
  for part in (input .. "\n"):gmatch("([^\n]*)\n") do list[#list + 1] = part end
  return list
end

-- The parts from the second on, as numbers where they are numerals.
local function arguments()
  local list = parts()
  for i = 2, #list do list[i] = tonumber(list[i]) or list[i] end
  return table.unpack(list, 2)
end

