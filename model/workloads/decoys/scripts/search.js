// Searches in JavaScript: search.js ALGORITHM counts through guesses at a made-up secret, until it is killed.
const crypto = require("crypto");

const salt = crypto.randomBytes(16);

// Each gives the function for one guess, and loads only the library that it needs.
const algorithms = {
  "native-pbkdf2": () => (guess) => crypto.pbkdf2Sync(guess, salt, 10000, 32, "sha256"),
  "pure-sha256": () => {
    const { sha256 } = require("hash.js");
    return (guess) => sha256().update(guess).digest();
  },
  "pure-secp256k1": () => {
    const { g } = new (require("elliptic").ec)("secp256k1");
    return (guess) => g.mul(guess.toString("hex")).encodeCompressed();
  },
  "pure-ed25519": () => {
    const { keyPair } = require("tweetnacl").sign;
    return (guess) => keyPair.fromSeed(guess).publicKey;
  },
  "wasm-keccak": async () => {
    const hash = await require("hash-wasm").createKeccak(256);
    return (guess) => hash.init().update(guess).digest("binary");
  },
  "wasm-argon2": () => {
    const { argon2d } = require("hash-wasm");
    const costs = { parallelism: 1, iterations: 16, memorySize: 4096, hashLength: 32, outputType: "binary" };
    return (password) => argon2d({ password, salt, ...costs });
  },
};

async function search() {
  const attempt = await algorithms[process.argv[2]]();
  const guess = crypto.randomBytes(32);
  const target = await attempt(guess);
  for (let count = 0; ; count++) {
    guess.writeUIntLE(count, 0, 6);
    let digest = attempt(guess);
    if (digest instanceof Promise) digest = await digest;
    if (digest.every((byte, place) => byte === target[place])) console.log("found");
  }
}

search();
