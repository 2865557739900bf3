-- A search in LuaJIT for a made-up TEA key, until it is killed.
local bxor, lshift, rshift, tobit = bit.bxor, bit.lshift, bit.rshift, bit.tobit

local function encrypt(left, right, a, b, c, d)
  local sum = 0
  for _ = 1, 32 do
    sum = tobit(sum + 0x9e3779b9)
    left = tobit(left + bxor(lshift(right, 4) + a, right + sum, rshift(right, 5) + b))
    right = tobit(right + bxor(lshift(left, 4) + c, left + sum, rshift(left, 5) + d))
  end
  return left, right
end

math.randomseed(tonumber(os.getenv("AAD_SEED")))
local function word() return math.random(0, 2 ^ 31 - 1) end
local left, right, c, d = word(), word(), word(), word()
local target = encrypt(left, right, word(), word(), c, d)
for a = 0, 2 ^ 31 - 1 do
  for b = 0, 2 ^ 31 - 1 do
    if encrypt(left, right, a, b, c, d) == target then print("a candidate") end
  end
end
