-- Rust calls a Lua function on integers.
return { rounds = 4000000, step = function(total, round) return total + round % 7 end }
