"""What kind of code a path of instructions is.

The kinds follow from how hashes and ciphers are built. Most of them tell such code from other code that also mixes
bits: random number generators, checksums and bit-parallel science. The model decides what each is worth.
"""

from typing import NamedTuple

from aadhpc.probe.counters import CRYPTOGRAPHIC, INSTRUCTIONS_A_SAMPLE, ONE
from aadhpc.probe.decoding import Path, path_from

_MOST_REMEMBERED = 8192

_LETTERS_OF = {
    "crypto": "HE",
    "rotate": "R",
    "xor": "X",
    "shift": "S",
    "logic": "NO",
    "add": "A",
    "multiply": "MW",
    "float": "F",
    "branch": "bjce",
    "compare": "C",
    "shuffle": "U",
    "lookup": "t",
}
# With one letter for each kind, counting takes half the time.
_TO_FIRST_LETTER = bytes.maketrans(
    "".join(_LETTERS_OF.values()).encode(), "".join(its[0] * len(its) for its in _LETTERS_OF.values()).encode()
)
_ONE_OF_LETTER = [(ord(its[0]), ONE[f"{kind} instruction"]) for kind, its in _LETTERS_OF.items()]


def _turns(width: int, *amounts: int) -> frozenset[tuple[int, int]]:
    return frozenset((width, amount) for amount in amounts)


# ChaCha and Threefry are built as hashes are, but on a cluster they draw random numbers. Their rotations tell them.
_CHACHA, _CHACHA_AT_LEAST = _turns(32, 16, 12, 8, 7), _turns(32, 12, 7)
_THREEFRY = (
    _turns(64, 14, 16, 52, 57, 23, 40, 5, 37, 25, 33, 46, 12, 58, 22, 32),
    _turns(64, 16, 42, 12, 31, 32, 24, 21),
    _turns(32, 10, 26, 11, 21, 13, 27, 23, 5, 6, 20, 17, 25, 18),
    _turns(32, 13, 15, 26, 6, 17, 29, 16, 24),
)

# By a hash of the code, so that none of it is kept.
_remembered: dict[int, int] = {}


class _Mix(NamedTuple):
    """How many of each. `work` leaves out moves, and `core` also branches, comparisons and shuffles."""

    sha: int
    aes: int
    rounding: int
    rotates: int
    xors: int
    shifts: int
    ands: int
    ors: int
    carries: int
    multiplies: int
    adds: int
    floats: int
    compares: int
    shuffles: int
    narrow_loads: int
    lookups: int
    stores: int
    constants: int
    branches: int
    work: int
    core: int

    @classmethod
    def of(cls, letters: str) -> "_Mix":
        branches = sum(map(letters.count, "bjce"))
        work = max(len(letters) - sum(map(letters.count, "mqytsk")), 1)
        core = max(work - branches - letters.count("C") - letters.count("U"), 1)
        return cls._make([*map(letters.count, "HEZRXSNOWMAFCUytsk"), branches, work, core])


def counts_at(code: bytes, offset: int) -> int:
    """One sample's counts, packed. `offset` is the place in `code` of the instruction that was about to run."""
    if (counts := _remembered.get(key := hash((code, offset)))) is None:
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        path = path_from(code, offset)
        counts = ONE["decoded"] + sum(ONE[kind] for kind in kinds_of(path)) + _instruction_counts(path.letters)
        _remembered[key] = counts
    return counts


def kinds_of(path: Path) -> set[str]:
    mix = _Mix.of(path.letters)
    has_opcodes = mix.sha + mix.aes >= 2
    is_mixing = has_opcodes or _mixes_bits(mix)
    has_carries = mix.carries >= 3 and 6 * (mix.carries + mix.multiplies) >= mix.work and not mix.floats
    is_unrolled = not path.is_loop and mix.branches <= 2
    holds = {
        "mixing": is_mixing,
        "digest": mix.sha > 0,
        "aes": mix.aes > 0,
        "jumbled": _is_jumbled(path, mix),
        # An elliptic curve's numbers have one size, so their multiplication is written out. Larger ones take a loop.
        "field": has_carries and is_unrolled and mix.work >= 24 and 2 * mix.xors < mix.carries,
        "limbs": has_carries and not is_unrolled,
        "swapping": _swaps_bytes(mix),
        "scrambling": not is_mixing and mix.xors >= 2 and mix.rotates + mix.shifts >= 2,
        "float": mix.floats >= 2,
        "straight": mix.work >= 24 and mix.branches <= 1 and not mix.floats,
        "branchy": 5 * mix.branches >= mix.work,
        "loop": path.is_loop and mix.work < 32,
    }
    kinds = {kind for kind, is_so in holds.items() if is_so}
    if is_mixing and not has_opcodes:
        kinds |= {_kind_of_mixing(path, mix)} | ({"streaming"} if mix.stores and mix.core < 32 else set())
    return kinds if kinds.isdisjoint(CRYPTOGRAPHIC) else kinds | {"cryptographic"}


def _mixes_bits(mix: _Mix) -> bool:
    bitwise = mix.xors + mix.rotates + mix.shifts + mix.ands + mix.ors
    is_dense = mix.xors >= 3 and 10 * mix.xors >= mix.core and 3 * bitwise >= mix.core
    is_one_round = min(mix.rotates, mix.xors) >= 2 and 2 * (mix.rotates + mix.xors) >= mix.core
    return is_one_round or (is_dense and 2 * mix.branches <= mix.core and 8 * mix.floats <= mix.core)


def _kind_of_mixing(path: Path, mix: _Mix) -> str:
    """By what makes it non-linear: multiplication, addition, a table, or and and or."""
    if 20 * (mix.multiplies + mix.carries) >= mix.core:
        return "multiplying"
    turns, is_calm = path.rotations, 6 * mix.branches <= mix.core + 6
    rotates, has_tables = len(turns) >= 2 or mix.rotates >= 3, 6 * mix.lookups >= mix.core
    shifts_instead = 5 * min(mix.adds, mix.xors + 1) >= mix.core and mix.shifts + mix.shuffles >= 4 and not mix.stores
    if is_calm and 10 * mix.adds >= mix.core and (rotates or (shifts_instead and not has_tables)):
        # MD5, SHA-1, SHA-2 and their kin add boolean functions and round constants to the additions and rotations.
        if rotates and mix.core >= 24 and (mix.ands >= 2 or mix.constants >= 3):
            return "digest"
        is_chacha = _CHACHA_AT_LEAST <= turns <= _CHACHA
        if not mix.ands and (is_chacha or (len(turns) >= 4 and any(turns <= known for known in _THREEFRY))):
            return "generator"
        return "arx" if 8 * mix.xors >= mix.core else "simple"
    if has_tables:
        cuts_bytes = 2 * (mix.narrow_loads + mix.shifts + mix.ands) >= mix.lookups and 2 * mix.shifts <= mix.core
        is_cipher = mix.lookups >= 6 and 2 * mix.xors >= mix.lookups and mix.adds + mix.rotates + mix.narrow_loads >= 2
        return "tables" if cuts_bytes and is_cipher else "simple"
    if is_calm and mix.ands >= 2 and (len(turns) >= 3 or mix.rotates >= 3) and 5 * mix.xors >= mix.core:
        return "sponge"
    is_pure_logic = 8 * (mix.adds + mix.shifts + mix.rotates + mix.lookups) < mix.core and mix.ands + mix.ors >= 3
    return "bitsliced" if is_pure_logic and not path.is_loop else "simple"


def _is_jumbled(path: Path, mix: _Mix) -> bool:
    """Random programs, as RandomX generates: large constants among floats, rotations and multiplications alike."""
    if mix.floats and ("AkN" in path.letters or "AkCb" in path.letters):
        return True
    if mix.rounding and mix.rotates:
        return True
    return mix.constants >= 3 and mix.multiplies >= 8 and mix.rotates >= 3 and mix.xors >= 3


def _swaps_bytes(mix: _Mix) -> bool:
    """As RC4 does, with the bytes of a small table."""
    is_plain = not mix.floats + mix.multiplies + mix.shifts + mix.carries and mix.compares <= 2
    moves_bytes = mix.lookups >= 2 and mix.stores and mix.narrow_loads
    return bool(is_plain and moves_bytes and 3 * mix.branches <= mix.work and 2 * mix.adds >= max(mix.core, 4))


def _instruction_counts(letters: str) -> int:
    total = max(len(letters) - sum(map(letters.count, "mqtsk")), 1)
    count, counts = letters.encode().translate(_TO_FIRST_LETTER).count, 0
    for letter, one in _ONE_OF_LETTER:
        if found := count(letter):
            counts += one * round(INSTRUCTIONS_A_SAMPLE * min(found / total, 1))
    return counts
