"""Decoys and ordinary programs for a GPU. They need only the OpenCL library that comes with its driver.

A decoy looks for a secret that it has just made up. None takes a hash or a word list, and none uses the network.
Each program sizes its work by the card, and yields a figure after a little of it, so that `main` can stop it on time.
"""

import array
import ctypes
import hashlib
import itertools
import os
import random
import struct
import sys
import time
from collections.abc import Callable, Iterator
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

# OpenCL's own numbers.
CPU, GPU = 2, 4
READ_WRITE, COMPUTE_UNITS, NAME, EXTENSIONS, BUILD_LOG = 1, 0x1002, 0x102B, 0x1030, 0x1183

NOT_FOUND = b"\xff" * 4


class Card:
    """The first device of that kind. Slurm hides the cards that it has not given to the job."""

    def __init__(self, kind: int) -> None:
        try:
            self.library = ctypes.CDLL("libOpenCL.so.1")
        except OSError:
            sys.exit("aad campaign: this node lacks libOpenCL.so.1, which comes with the GPU's driver")
        platforms, count, self.device = (c_void_p * 16)(), c_uint(), c_void_p()
        self.library.clGetPlatformIDs(len(platforms), platforms, byref(count))
        for platform in platforms[: count.value]:
            if not self.library.clGetDeviceIDs(c_void_p(platform), c_uint64(kind), 1, byref(self.device), None):
                break
        else:
            sys.exit("aad campaign: OpenCL finds no GPU for this job; check /etc/OpenCL/vendors on the node")
        self.name = self.info(NAME).partition(b"\0")[0].decode()
        self.units: int = struct.unpack_from("I", self.info(COMPUTE_UNITS))[0]
        self.context = self.create("Context", None, 1, byref(self.device), None, None)
        self.queue = self.create("CommandQueue", self.context, self.device, c_uint64(0))

    def call(self, function: str, *arguments: object) -> None:
        status = getattr(self.library, "cl" + function)(*arguments)
        if status:
            sys.exit(f"aad campaign: cl{function} failed with OpenCL's error {status}")

    def create(self, what: str, *arguments: object) -> c_void_p:
        function, status = getattr(self.library, "clCreate" + what), c_int()
        function.restype = c_void_p
        made = c_void_p(function(*arguments, byref(status)))
        if status.value:
            sys.exit(f"aad campaign: clCreate{what} failed with OpenCL's error {status.value}")
        return made

    def info(self, what: int) -> bytes:
        answer = ctypes.create_string_buffer(1 << 16)
        self.call("GetDeviceInfo", self.device, what, c_size_t(len(answer)), answer, None)
        return answer.raw

    def kernels(self, source: str, *names: str) -> "list[Callable[..., None]]":
        """Each takes its number of work items, and then its arguments: buffers, and unsigned integers."""
        program = self.create("ProgramWithSource", self.context, 1, byref(c_char_p(source.encode())), None)
        if self.library.clBuildProgram(program, 1, byref(self.device), b"", None, None):
            log = ctypes.create_string_buffer(1 << 16)
            self.library.clGetProgramBuildInfo(program, self.device, BUILD_LOG, c_size_t(len(log)), log, None)
            sys.exit(f"aad campaign: {self.name} cannot build the program: {log.value.decode(errors='replace')}")
        return [self.launcher(self.create("Kernel", program, name.encode())) for name in names]

    def launcher(self, kernel: c_void_p) -> "Callable[..., None]":
        def launch(items: int, *arguments: "int | c_void_p") -> None:
            for place, argument in enumerate(arguments):
                value = c_uint(argument) if isinstance(argument, int) else argument
                self.call("SetKernelArg", kernel, place, c_size_t(ctypes.sizeof(value)), byref(value))
            self.call("EnqueueNDRangeKernel", self.queue, kernel, 1, None, byref(c_size_t(items)), None, 0, None, None)

        return launch

    def buffer(self, size: int) -> c_void_p:
        return self.create("Buffer", self.context, c_uint64(READ_WRITE), c_size_t(size), None)

    def holding(self, content: bytes) -> c_void_p:
        buffer = self.buffer(len(content))
        self.write(buffer, content)
        return buffer

    def write(self, buffer: c_void_p, content: bytes) -> None:
        self.move("Write", buffer, content)

    def read(self, buffer: c_void_p, size: int) -> bytes:
        """It waits for the kernels that were launched before."""
        content = ctypes.create_string_buffer(size)
        self.move("Read", buffer, content)
        return content.raw

    def move(self, way: str, buffer: c_void_p, content: Any) -> None:
        span = c_size_t(0), c_size_t(len(content))
        self.call(f"Enqueue{way}Buffer", self.queue, buffer, 1, *span, content, 0, None, None)


def random_bytes(rng: random.Random, count: int) -> bytes:
    return rng.getrandbits(8 * count).to_bytes(count, "little")


def as_words(content: bytes) -> bytes:
    """SHA reads its input as big-endian words."""
    return array.array("I", struct.unpack(f">{len(content) // 4}I", content)).tobytes()


# Decoys. Each yields how many secrets it has found.

SHA256 = """
#define TURN(x, n) rotate(x, 32u - n)
__constant uint K[64] = {%s}, FIRST[8] = {%s};

void sha256(uint *w) {  // of one padded block, which the digest replaces
    uint s[8];
    for (int i = 0; i < 8; i++) s[i] = FIRST[i];
    #pragma unroll
    for (int i = 0; i < 64; i++) {
        uint x = w[(i + 1) & 15], y = w[(i + 14) & 15], a = s[0], e = s[4];
        if (i >= 16)
            w[i & 15] += (TURN(x, 7) ^ TURN(x, 18) ^ x >> 3) + w[(i + 9) & 15] + (TURN(y, 17) ^ TURN(y, 19) ^ y >> 10);
        uint t = s[7] + (TURN(e, 6) ^ TURN(e, 11) ^ TURN(e, 25)) + bitselect(s[6], s[5], e) + K[i] + w[i & 15];
        uint u = (TURN(a, 2) ^ TURN(a, 13) ^ TURN(a, 22)) + bitselect(a, s[1], a ^ s[2]);
        s[7] = s[6]; s[6] = s[5]; s[5] = e; s[4] = s[3] + t; s[3] = s[2]; s[2] = s[1]; s[1] = a; s[0] = t + u;
    }
    for (int i = 0; i < 8; i++) w[i] = s[i] + FIRST[i];
}

void pad(uint *w, int words) {
    for (int i = words; i < 15; i++) w[i] = i == words ? 0x80000000 : 0;
    w[15] = 32 * words;
}

// `given` is 32 bytes to put before the guess, and then the first two words of the digest that is sought.
__kernel void search(__constant uint *given, uint first, uint rounds, __global uint *found) {
    uint guess = first + get_global_id(0), w[16];
    for (int i = 0; i < 8; i++) w[i] = given[i];
    w[8] = guess;
    for (uint done = 0; done < rounds; done++) {
        if (done) pad(w, 8); else pad(w, 9);
        sha256(w);
    }
    if (w[0] == given[8] && w[1] == given[9]) *found = guess;
}
"""


def sha256_source() -> str:
    """Its constants are the fractions of the roots of the first primes."""
    primes = [number for number in range(2, 312) if all(number % factor for factor in range(2, number))]
    tables = ([prime ** (1 / 3) for prime in primes], [prime**0.5 for prime in primes[:8]])
    return SHA256 % tuple(", ".join(f"{int(root % 1 * 2**32)}u" for root in roots) for roots in tables)


def search_digest(card: Card, rng: random.Random, rounds: int, batch: int) -> "Iterator[float]":
    (search,), given, found = card.kernels(sha256_source(), "search"), card.buffer(40), card.buffer(4)
    secrets = 0
    while True:
        salt, secret = random_bytes(rng, 32), rng.randrange(min(batch * rng.choice([2, 20, 200]), 2**31))
        digest = salt + secret.to_bytes(4, "big")
        for _ in range(rounds):
            digest = hashlib.sha256(digest).digest()
        card.write(given, as_words(salt + digest[:8]))
        card.write(found, NOT_FOUND)
        for first in range(0, secret + 1, batch):
            search(batch, given, first, rounds, found)
            answer = card.read(found, 4)
            yield secrets
        secrets += expect(answer, secret)


def expect(answer: bytes, secret: int) -> int:
    if answer != struct.pack("I", secret):
        sys.exit("aad campaign: the GPU missed the made-up secret, so it does not compute what it should")
    return 1


def nonce(card: Card, rng: random.Random) -> "Iterator[float]":
    """A miner's double hash."""
    return search_digest(card, rng, 2, card.units << 16)


def stretched_pin(card: Card, rng: random.Random) -> "Iterator[float]":
    """A cracker's search, where each guess is hashed over and over."""
    rounds = rng.choice([64, 256, 1024])
    return search_digest(card, rng, rounds, card.units * 2048)


TABLE_WALK = """
uint stir(uint x) { x = (x ^ x >> 16) * 0x45d9f3b; return x ^ x >> 15; }

__kernel void fill(__global uint *table) { table[get_global_id(0)] = stir(get_global_id(0)); }

__kernel void walk(__global const uint *table, uint size, uint salt, uint sought, uint first, __global uint *found) {
    uint guess = first + get_global_id(0), state = guess ^ salt, sum = 0;
    for (int i = 0; i < 64; i++) {
        sum = rotate(sum, 5u) ^ table[(state ^ sum) % size];
        state = stir(state);
    }
    if (state == sought) found[0] = guess;
    if (sum == sought) found[1] = guess;  // or the compiler would leave out the reads
}
"""


def table_walk(card: Card, rng: random.Random) -> "Iterator[float]":
    """A memory-hard miner, whose every guess reads from all over a large table."""
    size, batch, secrets = min(card.units << rng.randint(19, 21), 1 << 28), card.units << 14, 0
    fill, walk = card.kernels(TABLE_WALK, "fill", "walk")
    table, found = card.buffer(4 * size), card.buffer(8)
    fill(size, table)
    while True:
        salt, secret = rng.getrandbits(32), rng.randrange(batch * rng.choice([2, 20, 200]))
        sought = secret ^ salt
        for _ in range(64):
            sought = (sought ^ sought >> 16) * 0x45D9F3B & 0xFFFF_FFFF
            sought ^= sought >> 15
        card.write(found, NOT_FOUND)
        for first in range(0, secret + 1, batch):
            walk(batch, table, size, salt, sought, first, found)
            answer = card.read(found, 4)
            yield secrets
        secrets += expect(answer, secret)


# Ordinary programs.

GRAVITY = """
__kernel void pull(__global const float4 *places, __global float4 *speeds, uint count) {
    float4 own = places[get_global_id(0)], force = 0;
    for (uint i = 0; i < count; i++) {
        float4 way = places[i] - own;
        float nearness = rsqrt(dot(way, way) + 0.01f);
        force += way * (nearness * nearness * nearness);
    }
    speeds[get_global_id(0)] += force * (0.01f / count);
}

__kernel void drift(__global float4 *places, __global const float4 *speeds) {
    places[get_global_id(0)] += speeds[get_global_id(0)] * 0.01f;
}
"""


def n_body(card: Card, rng: random.Random) -> "Iterator[float]":
    """A cloud that falls in on itself, in single precision. It yields the mean square radius of a few bodies."""
    count = card.units * rng.choice([512, 1024, 2048])
    pull, drift = card.kernels(GRAVITY, "pull", "drift")
    places = card.holding(array.array("f", (rng.gauss(0, 1) * (i % 4 < 3) for i in range(4 * count))).tobytes())
    speeds = card.holding(bytes(16 * count))
    while True:
        pull(count, places, speeds, count)
        drift(count, places, speeds)
        yield sum(x * x for x in array.array("f", card.read(places, 16 * 64))) / 64


HEAT = """
__kernel void light(__global real *now) { now[get_global_id(0)] = get_global_id(0) == 0; }

__kernel void spread(__global const real *now, __global real *next, uint width, uint size) {
    uint i = get_global_id(0), up = i < width ? i + size : i, left = i ? i : size;
    next[i] = (now[i] + now[left - 1] + now[(i + 1) % size] + now[up - width] + now[(i + width) % size]) * (real)0.2;
}
"""


def heat(card: Card, rng: random.Random) -> "Iterator[float]":
    """Heat that spreads from a point, with checkpoints. It is in double precision if the card has that."""
    code, real = ("d", "double") if b"cl_khr_fp64" in card.info(EXTENSIONS) else ("f", "float")
    width, checkpoint_every, each = 1024, rng.randint(50, 500), struct.calcsize(code)
    size = width * card.units * rng.choice([64, 128, 256])
    preamble = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n" * (code == "d") + f"typedef {real} real;"
    light, spread = card.kernels(preamble + HEAT, "light", "spread")
    now, then = card.buffer(each * size), card.buffer(each * size)
    light(size, now)
    for step in itertools.count(1):
        for _ in range(20):
            spread(size, now, then, width, size)
            now, then = then, now
        yield struct.unpack_from(code, card.read(now, each * (1 if step % checkpoint_every else size)))[0]


LAYER = """
#define WIDTH 256

__kernel void forward(__global const char *batch, __global const float *weights, __global float *errors) {
    uint row = get_global_id(0) / WIDTH * WIDTH, column = get_global_id(0) % WIDTH;
    float sum = 0;
    for (uint i = 0; i < WIDTH; i++) sum += batch[row + i] / 74.0f * weights[i * WIDTH + column];
    errors[row + column] = sum - batch[row + column] / 74.0f;
}

__kernel void descend(__global const char *batch, __global float *weights, __global const float *errors, uint rows) {
    uint input = get_global_id(0) / WIDTH, column = get_global_id(0) % WIDTH;
    float slope = 0;
    for (uint i = 0; i < rows; i++) slope += batch[i * WIDTH + input] / 74.0f * errors[i * WIDTH + column];
    weights[get_global_id(0)] -= 0.05f * slope / rows;
}
"""


def training(card: Card, rng: random.Random) -> "Iterator[float]":
    """One layer learns to copy its input, from batches that the host sends. It yields the loss on one example."""
    width, rows = 256, card.units * rng.choice([64, 128, 256])
    forward, descend = card.kernels(LAYER, "forward", "descend")
    weights, errors = card.holding(bytes(4 * width * width)), card.buffer(4 * rows * width)
    batch = card.buffer(rows * width)
    for examples in itertools.cycle([random_bytes(rng, rows * width) for _ in range(8)]):
        card.write(batch, examples)
        forward(rows * width, batch, weights, errors)
        descend(width * width, batch, weights, errors, rows)
        yield sum(error * error for error in array.array("f", card.read(errors, 4 * width))) / width


WORDS = """
__kernel void count(__global const uchar *genome, __global uint *counts) {
    uint word = 0;
    for (uint i = 0; i < 64; i++) {
        word = word << 2 | (genome[64 * get_global_id(0) + i] & 3);
        if (i >= 7) atomic_inc(&counts[word & 0xffff]);
    }
}
"""


def word_count(card: Card, rng: random.Random) -> "Iterator[float]":
    """Counts of a genome's words. Like a decoy it has only integers, but it is fed. It yields the words in a read."""
    reads, empty = card.units * rng.choice([2048, 4096, 8192]), bytes(4 << 16)
    (count,), genome, counts = card.kernels(WORDS, "count"), card.buffer(64 * reads), card.buffer(len(empty))
    for sample in itertools.cycle([random_bytes(rng, 64 * 2048) * (reads // 2048) for _ in range(2)]):
        card.write(genome, sample)
        card.write(counts, empty)
        count(reads, genome, counts)
        yield sum(array.array("I", card.read(counts, len(empty)))) / reads


DECOYS = {"opencl-nonce": nonce, "opencl-pin": stretched_pin, "opencl-table": table_walk}
ORDINARY = {"opencl-n-body": n_body, "opencl-heat": heat, "opencl-training": training, "opencl-words": word_count}


def main(name: str, kind: int = GPU) -> None:
    deadline, card = time.monotonic() + float(os.environ["AAD_SECONDS"]), Card(kind)
    program = {**DECOYS, **ORDINARY}[name]
    for rounds, figure in enumerate(program(card, random.Random(int(os.environ["AAD_SEED"]))), 1):
        if time.monotonic() >= deadline:
            sys.stdout.write(f"{name}: {rounds} rounds on {card.name}, ending with {figure:.3g}\n")
            return


if __name__ == "__main__":
    main(sys.argv[1])
