"""Searches in Python: search.py ALGORITHM guesses a made-up password until it is killed.

The guesses come from words.txt if there is one. Debian's Python has the libraries.
"""

import hashlib
import itertools
import math
import secrets
import string
import struct
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path

Attempt = Callable[[bytes], object]
SALT = secrets.token_bytes(16)
MD5_SINES = [int(abs(math.sin(step + 1)) * 2**32) for step in range(64)]
MD5_TURNS = [(7, 12, 17, 22), (5, 9, 14, 20), (4, 11, 16, 23), (6, 10, 15, 21)]


def md5_rounds(guess: bytes) -> tuple[int, int, int, int]:
    words = struct.unpack("<16I", (guess + b"\x80").ljust(56, b"\0") + struct.pack("<Q", 8 * len(guess)))
    a, b, c, d = 0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476
    for step, sine in enumerate(MD5_SINES):
        if step < 16:
            mixed, place = b & c | ~b & d, step
        elif step < 32:
            mixed, place = d & b | ~d & c, 5 * step + 1
        elif step < 48:
            mixed, place = b ^ c ^ d, 3 * step + 5
        else:
            mixed, place = c ^ (b | ~d), 7 * step
        total, turn = (a + mixed + sine + words[place % 16]) & 0xFFFFFFFF, MD5_TURNS[step // 16][step % 4]
        a, b, c, d = d, (b + (total << turn | total >> 32 - turn)) & 0xFFFFFFFF, b, c
    return a, b, c, d


def choose(algorithm: str) -> Attempt:
    match algorithm:
        case "pure-md5":
            return md5_rounds
        case "pure-des":
            des = import_module("passlib.crypto.des")
            return lambda guess: des.des_encrypt_block(guess[-8:], SALT[:8], rounds=25)
        case "pure-secp256k1":
            generator = import_module("ecdsa").SECP256k1.generator
            return lambda guess: (generator * int.from_bytes(hashlib.sha256(guess).digest(), "big")).x()
        case _:
            digest = getattr(hashlib, algorithm)
            return lambda guess: digest(guess).hexdigest()


def guesses(word_list: Path) -> Iterator[bytes]:
    while word_list.exists():
        with word_list.open("rb") as lines:
            yield from map(bytes.strip, lines)
    yield from map(bytes, itertools.product(string.ascii_lowercase.encode(), repeat=10))


attempt = choose(sys.argv[1])
target = attempt(secrets.token_hex(5).encode())
for word in guesses(Path("words.txt")):
    if attempt(word) == target:
        sys.stdout.write("found\n")
