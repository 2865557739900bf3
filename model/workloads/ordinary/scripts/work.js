// `work.js NAME [ARGUMENTS...]` repeats one workload until it is killed.
const { createHash } = require("node:crypto");
const { readdirSync, readFileSync } = require("node:fs");

const workloads = {
  flock() {
    const birds = Array.from({ length: 500 }, () => ({ x: Math.random(), y: Math.random(), heading: Math.random() }));
    for (let step = 0; step < 100; step++)
      for (const bird of birds) {
        for (const other of birds)
          if ((bird.x - other.x) ** 2 + (bird.y - other.y) ** 2 < 0.01) bird.heading += (other.heading - bird.heading) / 50;
        bird.x += Math.cos(bird.heading) / 100;
        bird.y += Math.sin(bird.heading) / 100;
      }
    return birds;
  },
  partitions() {
    const ways = new Int32Array(20000).fill(1);
    for (let part = 2; part < ways.length; part++)
      for (let sum = part; sum < ways.length; sum++) ways[sum] = (ways[sum] + ways[sum - part]) % 1000000007;
    return ways;
  },
  events: (path) => JSON.stringify(readFileSync(path, "utf8").trim().split("\n").map((line) => JSON.parse(line))),
  digests: (algorithm, folder) =>
    readdirSync(folder).map((name) => createHash(algorithm).update(readFileSync(`${folder}/${name}`)).digest("hex")),
};
for (;;) globalThis.result = workloads[process.argv[2]](...process.argv.slice(3));
