-- ldoc documents four projects, with markdown.lua for their comments, and highlights a fifth. It loads the C module lfs.
-- needs: /usr/bin/ldoc
-- needs: /usr/share/lua/5.1/luarocks
-- needs: /usr/share/lua/5.1/luassert
-- needs: /usr/share/lua/5.1/lyaml
-- needs: /usr/share/lua/5.1/markdown.lua
-- needs: /usr/share/lua/5.1/moses.lua
local dir, path = require "pl.dir", require "pl.path"
package.loaded.markdown = require "support.markdown"

local output = os.tmpname()
os.remove(output)
arg = { [0] = "/usr/bin/ldoc", "--quiet", "--dir", output, "--config", "support/config.ld", "." }
dofile(arg[0])

local pages = dir.getallfiles(output, "*.html")
for _, page in ipairs(pages) do assert(path.getsize(page) > 0) end
print(#pages)
dir.rmtree(output)
