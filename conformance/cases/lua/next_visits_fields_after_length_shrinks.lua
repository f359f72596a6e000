-- `next` goes on from an index that was once stored out of order, and that `#` no longer counts.
for _, was_removed in ipairs { false, true } do
  local t = { name = "kept", [0] = "zero" }
  t[2] = "early"
  if was_removed then t[2] = nil end
  t[1] = "first"
  t[2] = "second"

  local visited, key = 0, next(t)
  while key do
    visited, t[key] = visited + 1, nil
    local _ = #t
    key = next(t, key)
  end
  print(visited, next(t))
end
