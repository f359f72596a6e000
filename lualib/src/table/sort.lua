-- The general case of table.sort, in Lua so that the JIT can inline the comparator. Programs can see which pairs are
-- compared and where equal elements end up, so this is the quicksort that they know: the median of the first, middle
-- and last elements is parked next to the last, and the shorter side is sorted first.

-- Sorts list[first..last], and returns false if `less` proves to be no order. `seed` stays nil while splits are even.
local function sort(list, less, first, last, seed)
  while first < last do
    local low, high = list[first], list[last]
    if less(high, low) then list[first] = high; list[last] = low end
    local span = last - first
    if span == 1 then break end

    local middle = (first + last) >> 1
    if seed and span > 100 then
      seed = seed * 6364136223846793005 + 1442695040888963407
      middle = first + (span >> 2) + (seed >> 33) % (span >> 1)
    end
    local pivot = list[middle]
    low = list[first]
    if less(pivot, low) then
      list[middle] = low; list[first] = pivot
    else
      high = list[last]
      if less(high, pivot) then list[middle] = high; list[last] = pivot end
    end
    if span == 2 then break end

    local parked = last - 1
    pivot = list[middle]
    list[middle] = list[parked]; list[parked] = pivot
    local left, right = first, parked
    repeat
      left = left + 1
      low = list[left]
      while less(low, pivot) do
        if left == parked then return false end
        left = left + 1
        low = list[left]
      end
      right = right - 1
      high = list[right]
      while less(pivot, high) do
        if right < left then return false end
        right = right - 1
        high = list[right]
      end
      if left <= right then list[left] = high; list[right] = low end
    until right < left
    list[parked] = low; list[left] = pivot

    local short_first, short_last = left + 1, last
    if left - first < last - left then
      short_first, short_last, first = first, left - 1, left + 1
    else
      last = left - 1
    end
    if short_first < short_last and not sort(list, less, short_first, short_last, seed) then return false end
    if (last - first) >> 7 > short_last - short_first + 1 then seed = seed or span end
  end
  return true
end

local function ascending(a, b) return a < b end

return function(list, less, length) return sort(list, less or ascending, 1, length, nil) end
