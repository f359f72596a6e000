-- A radix-2 Fourier transform and its inverse, in place.
local function reorder(re, im, n)
  local j = 1
  for i = 1, n - 1 do
    if i < j then
      re[i], re[j] = re[j], re[i]
      im[i], im[j] = im[j], im[i]
    end
    local bit = math.floor(n / 2)
    while bit < j do
      j = j - bit
      bit = math.floor(bit / 2)
    end
    j = j + bit
  end
end

local function transform(re, im, n, direction)
  reorder(re, im, n)
  local half = 1
  while half < n do
    local step_re, step_im = math.cos(math.pi / half), direction * math.sin(math.pi / half)
    local w_re, w_im = 1.0, 0.0
    for offset = 1, half do
      for i = offset, n, 2 * half do
        local j = i + half
        local t_re, t_im = w_re * re[j] - w_im * im[j], w_re * im[j] + w_im * re[j]
        re[j], im[j] = re[i] - t_re, im[i] - t_im
        re[i], im[i] = re[i] + t_re, im[i] + t_im
      end
      w_re, w_im = w_re * step_re - w_im * step_im, w_re * step_im + w_im * step_re
    end
    half = half * 2
  end
end

local SIZE = 1024
local re, im = {}, {}
for i = 1, SIZE do re[i], im[i] = math.sin(i * 0.37), math.cos(i * 0.11) end
local N = 5000
for _ = 1, N do
  transform(re, im, SIZE, -1)
  transform(re, im, SIZE, 1)
  for i = 1, SIZE do re[i], im[i] = re[i] / SIZE, im[i] / SIZE end
end
print(string.format("%.6f %.6f", re[17], im[SIZE - 3]))
