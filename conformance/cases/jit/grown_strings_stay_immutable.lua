-- Appending to a string never changes another name for it, and built strings equal their literals as keys.
local text, snapshots = "", {}
for i = 1, 2000 do
  text = text .. i % 10
  if i % 400 == 0 then
    snapshots[#snapshots + 1] = text
    snapshots[#snapshots + 1] = text .. "!"
  end
end
for _, snapshot in ipairs(snapshots) do print(#snapshot, snapshot:sub(-4)) end
local keys = { [("1234567890"):rep(40)] = "long", ab = "short" }
local function find(a, b) return keys[a .. b], a .. b == "ab", #(a .. b) end
for _ = 1, 1000 do find("a", "c") end
print(find("a", "b"))
print(find(snapshots[1], ""))
print(find(1, 2.0))
print(pcall(find, "a", {}))
