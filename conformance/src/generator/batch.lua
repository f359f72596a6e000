local abs, max, byte, insert, rawlen = math.abs, math.max, string.byte, table.insert, rawlen
local function run(source)
  assert(load(source, "=program"))()
  -- Undo what the program replaced, and store nothing otherwise, so that the library stays constant.
  if math.abs ~= abs then math.abs = abs end
  if math.max ~= max then math.max = max end
  if string.byte ~= byte then string.byte = byte end
  if table.insert ~= insert then table.insert = insert end
  if _G.rawlen ~= rawlen then _G.rawlen = rawlen end
end
