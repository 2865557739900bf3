-- `work.lua NAME` repeats one workload until it is killed.
local workloads = {}

function workloads.wave()
  local height, speed = {}, {}
  for i = 1, 2000 do height[i], speed[i] = math.random(), 0 end
  for _ = 1, 2000 do
    for i = 2, 1999 do speed[i] = speed[i] + 0.1 * (height[i - 1] - 2 * height[i] + height[i + 1]) end
    for i = 2, 1999 do height[i] = height[i] + speed[i] end
  end
end

function workloads.sandpile()
  local grains = {}
  for i = -100, 10100 do grains[i] = math.random(3, 4) end
  for _ = 1, 300 do
    for i = 1, 10000 do
      if grains[i] > 3 then
        grains[i] = grains[i] - 4
        for _, step in ipairs({ -100, -1, 1, 100 }) do grains[i + step] = grains[i + step] + 1 end
      end
    end
  end
end

math.randomseed(tonumber(os.getenv("AAD_SEED")))
while true do workloads[arg[1]]() end
