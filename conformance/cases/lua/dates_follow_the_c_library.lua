-- os.date checks its conversions, and os.time normalises the table that it is given, through its metamethods.
print(os.date("!%Y-%m-%d %H:%M:%S %a %b %j %%%n%Ey %Od", 951782400))
print(os.date("!%c", 0), os.date("!", 0))
for _, format in ipairs { "%", "%Q and more", "%E", "%Oa" } do print(pcall(os.date, format, 0)) end
print(pcall(os.date, "%Y", 1 << 60))
print(pcall(os.date, "%Y", 1.5))

local function show(date)
  print(date.year, date.month, date.day, date.hour, date.min, date.sec, date.yday, date.wday, type(date.isdst))
end
show(os.date("!*t", 86399))
local date = { year = 2000, month = 14, day = "-3", sec = 61.0 }
local time = os.time(date)
show(date)
print(os.time(os.date("*t", time)) == time, os.difftime(time, time - 5))

local proxy = setmetatable({}, { __index = date, __newindex = function(_, key) io.write(key, " ") end })
print(os.time(proxy) == time)
for _, bad in ipairs { {}, { year = 1 }, { year = 1.5 }, { year = 1 << 40, month = 1, day = 1 }, "x" } do
  print(pcall(os.time, bad))
end
