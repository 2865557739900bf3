// A BLAKE2 nonce search on a made-up block, as a miner in a scripting runtime would do it.
const { createHash, randomBytes } = require("crypto");

const began = Date.now();
const deadline = began + 1000 * process.env.AAD_SECONDS;
const batchesPerReport = 20 + (process.env.AAD_SEED % 500);
for (let batch = 1; Date.now() < deadline; batch++) {
  const block = randomBytes(80);
  for (let nonce = 0; nonce < 20000; nonce++) {
    block.writeUInt32LE(nonce, 76);
    if (createHash("blake2s256").update(block).digest().readUInt32BE(0) < 300) console.log("share");
  }
  if (batch % batchesPerReport === 0) console.log(`${Math.round((20000 * batch) / (Date.now() - began))} kH/s`);
}
