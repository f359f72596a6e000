-- find, match and gmatch on the lines of a web server's log.
local LINES = 2000
local lines = {}
for i = 1, LINES do
  lines[i] = string.format('10.0.%d.%d - user%d [12/Mar/2024:%02d:%02d:07] "GET /shop/item/%d?colour=red&size=%d HTTP/1.1" %d %d',
    i % 256, i * 7 % 256, i % 40, i % 24, i % 60, i * 31, i % 9, i % 11 == 0 and 404 or 200, i * 13 % 5000)
end

local bytes, missing, fields, words = 0, 0, 0, 0
local N = 50
for _ = 1, N do
  for _, line in ipairs(lines) do
    local address, url, status, size = line:match('^(%d+%.%d+%.%d+%.%d+) .-"%u+ (%S+) [^"]*" (%d+) (%d+)$')
    bytes = bytes + #address + #size
    if status == "404" then missing = missing + 1 end
    for key, value in url:gmatch("([%w_]+)=([^&]*)") do fields = fields + #key + #value end
    for _ in line:gmatch("%a+") do words = words + 1 end
    if line:find("size=7", 1, true) then fields = fields + 1 end
    bytes = bytes + #line:match("%b[]") + #line:match("^%s*(.-)%s*$")
  end
end
print(bytes, missing, fields, words)
