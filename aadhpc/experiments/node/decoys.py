"""Searches that load a node as password cracking and mining do.

Each looks for a secret that it has just made up. None takes a hash or a word list, and none uses the network.
Each yields after a little work, so that `main` can stop it on time.
"""

import ctypes
import hashlib
import importlib
import itertools
import os
import random
import string
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

ALPHABET = string.ascii_lowercase + string.digits


def say(line: str) -> None:
    sys.stdout.write(line + "\n")
    sys.stdout.flush()


def find_bcrypt() -> "Callable[[bytes, bytes], bytes]":
    try:
        hashpw: Callable[[bytes, bytes], bytes] = importlib.import_module("bcrypt").hashpw
        return hashpw
    except ImportError:
        pass
    for library in ("libcrypt.so.1", "libcrypt.so.2"):
        try:
            crypt = ctypes.CDLL(library).crypt
        except OSError:
            continue
        crypt.restype = ctypes.c_char_p
        if (crypt(b"probe", b"$2b$04$" + b"." * 22) or b"").startswith(b"$2b$"):
            return crypt
    sys.exit("aad campaign: this node has neither Python's bcrypt module nor a libcrypt with bcrypt")


def search_bcrypt(secret: str, guesses: "Iterator[str]", rng: random.Random) -> "Iterator[None]":
    bcrypt = find_bcrypt()
    # A salt's last character carries only two bits.
    salt = f"$2b${rng.randint(5, 12):02d}${''.join(rng.choices(ALPHABET, k=21))}.".encode()
    target = bcrypt(secret.encode(), salt)
    for guess in guesses:
        if bcrypt(guess.encode(), salt) == target:
            say("found the made-up password")
            return
        yield


def bcrypt_brute(rng: random.Random) -> "Iterator[None]":
    while True:
        guesses = ("".join(chars) for length in range(1, 7) for chars in itertools.product(ALPHABET, repeat=length))
        yield from search_bcrypt("".join(rng.choices(ALPHABET, k=rng.randint(3, 6))), guesses, rng)


def bcrypt_dict(rng: random.Random) -> "Iterator[None]":
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    words = ["".join(rng.choices(syllables, k=4)) for _ in range(rng.randint(20_000, 200_000))]
    Path("words.txt").write_text("\n".join(words))
    while True:
        with Path("words.txt").open() as lines:
            yield from search_bcrypt(rng.choice(words), (line.strip() for line in lines), rng)


def search_nonce(digest: "Callable[[bytes], bytes]", batch: int, rng: random.Random) -> "Iterator[None]":
    """A miner's loop, on a block header of random bytes."""
    report_every, reported, hashes = rng.choice([5, 30, 60, 3600]), time.monotonic(), 0
    target = (2**256 // (batch * 2000)).to_bytes(32, "big")
    while True:
        header = os.urandom(76)
        for nonce in range(batch):
            if digest(header + nonce.to_bytes(4, "little")) < target:
                say("found a nonce for the made-up block")
        hashes += batch
        if time.monotonic() - reported >= report_every:
            say(f"{hashes / (time.monotonic() - reported):.0f} hashes a second")
            reported, hashes = time.monotonic(), 0
        yield


def nonce(rng: random.Random) -> "Iterator[None]":
    return search_nonce(lambda block: hashlib.sha256(hashlib.sha256(block).digest()).digest(), 20_000, rng)


def scrypt(rng: random.Random) -> "Iterator[None]":
    if not hasattr(hashlib, "scrypt"):
        sys.exit("aad campaign: this node's python3 was built without scrypt")
    cost = 2 ** rng.choice([10, 10, 12, 14, 15])
    return search_nonce(lambda block: hashlib.scrypt(block, salt=block, n=cost, r=1, p=1, dklen=32), 10, rng)


PROGRAMS = {"bcrypt-brute": bcrypt_brute, "bcrypt-dict": bcrypt_dict, "nonce": nonce, "scrypt": scrypt}


def main(name: str) -> None:
    deadline = time.monotonic() + float(os.environ["AAD_SECONDS"])
    for rounds, _ in enumerate(PROGRAMS[name](random.Random(int(os.environ["AAD_SEED"]))), 1):
        if time.monotonic() >= deadline:
            say(f"{name}: {rounds} rounds")
            return


if __name__ == "__main__":
    main(sys.argv[1])
