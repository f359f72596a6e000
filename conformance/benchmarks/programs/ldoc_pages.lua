-- ldoc documents Penlight. It loads the C module lfs.
-- needs: /usr/bin/ldoc
-- needs: /usr/share/lua/5.4/pl
local dir, path = require "pl.dir", require "pl.path"

local output = os.tmpname()
os.remove(output)
arg = { [0] = "/usr/bin/ldoc", "--quiet", "--format", "markdown", "--dir", output, "/usr/share/lua/5.4/pl" }
dofile(arg[0])

local pages = dir.getallfiles(output, "*.html")
for _, page in ipairs(pages) do assert(path.getsize(page) > 0) end
print(#pages)
dir.rmtree(output)
