-- Real inputs, from files that Debian's packages install.
local lfs = require "lfs"

local inputs = {}

function inputs.read(path)
  local file = assert(io.open(path, "rb"))
  local text = file:read("*a")
  file:close()
  return text
end

local function gather(path, pattern, paths)
  if lfs.attributes(path, "mode") == "directory" then
    for name in lfs.dir(path) do
      if name:sub(1, 1) ~= "." then gather(path .. "/" .. name, pattern, paths) end
    end
  elseif path:find(pattern) then
    paths[#paths + 1] = path
  end
  return paths
end

-- The text of each file under `folder` whose path matches `pattern`, in the order of the paths.
function inputs.texts(folder, pattern)
  local paths, texts = gather(folder, pattern, {}), {}
  table.sort(paths)
  for i, path in ipairs(paths) do texts[i] = inputs.read(path) end
  return texts
end

function inputs.sources(library) return inputs.texts("/usr/share/lua/5.1/" .. library, "%.lua$") end

return inputs
