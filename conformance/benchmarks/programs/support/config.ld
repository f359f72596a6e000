local root = "/usr/share/lua/5.1/"
file = {
  root .. "pl", root .. "luarocks", root .. "lyaml", root .. "moses.lua",
  -- ldoc rejects their comments.
  exclude = { root .. "luarocks/core/sysdetect.lua" },
}
package = root
examples = { root .. "luassert" }
format, all, merge, ignore = "markdown", true, true, true
