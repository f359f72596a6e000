-- The fields of an array's constructor are written in order, however many there are.
local function three() return 3, 4.0, 5 end
local mixed: integer[] = ({ 1, 2, [1] = 10, [0] = -1, three() })
print(mixed[0], table.concat(mixed, " "))
local long = load("return @number[] {" .. ("1, "):rep(120) .. "...}")(2, 3)
print(#long, long[120], long[122])
print(ravitype(@any { 1 }), pcall(load("local a: integer[] = nil or {}", "=t")))
