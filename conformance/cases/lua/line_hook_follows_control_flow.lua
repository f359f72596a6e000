-- Line events are the reference's, through constant conditions, jumps to jumps and expressions that span lines.
local function lines(source)
  local chunk, seen = assert(load(source, "=traced")), {}
  debug.sethook(function(_, line)
    if debug.getinfo(2, "S").source == "=traced" then seen[#seen + 1] = line end
  end, "l")
  chunk()
  debug.sethook()
  print(table.concat(seen, " "))
end
lines "local n = 0\nwhile n < 2 do\nif n == 0 then\nn = 1\nelse\nn = 2\nend\nend"
lines "if ... then\nprint()\nend\nif false then\nprint()\nend\nreturn"
lines "local a\nlocal b\nlocal f\nfunction f()\nend"
lines "local t = { x = 1 }\nlocal y = t.x\n+\nt.x\nselect(1,\nt.x\n)"
lines "local ok = 0 <\n#{\n1\n}"
lines "for i = 1, 2 do\nif i == 1 then goto continue end\nlocal x = i\n::continue::\nend"
