-- dkjson reads the ISO tables of languages, regions and currencies, and their schemas, and rewrites them in three layouts.
-- needs: /usr/share/iso-codes/json
-- needs: /usr/share/lua/5.4/dkjson.lua
local inputs, json = require "support.inputs", require "dkjson"

local function with_statistics(document)
  for _, entries in pairs(document) do
    for position, entry in ipairs(type(entries) == "table" and entries or {}) do
      if entry.name then
        entry.statistics = { position, #entry.name + 0.25, entry.name:find("[\128-\255]") == nil }
      end
    end
  end
  return document
end

for _, text in ipairs(inputs.texts("/usr/share/iso-codes/json", "%.json$")) do
  local compact = json.encode((json.decode(text)))
  local indented = json.encode(with_statistics(json.decode(compact)), { indent = true })
  local ordered = json.encode(json.decode(indented), { keyorder = { "name", "code", "type" } })
  print(#compact, #indented, #ordered, select(2, json.decode(ordered)))
end
