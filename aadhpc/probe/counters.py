"""What the probe counts, and the names under which every store keeps it.

Each counter is a whole number that grows from zero at the time in its `since` tag.
"""

from typing import NamedTuple

UP = "aad_probe_up_milliseconds_total"
WATCHED = "aad_probe_watched_milliseconds_total"
READ = "aad_probe_read_bytes_total"
CPU = "aad_probe_cpu_milliseconds_total"
SAMPLES = "aad_probe_samples_total"
INSTRUCTIONS = "aad_probe_instructions_total"

JOB_TAG, SINCE_TAG, OUTSIDE_TAG = "jobid", "since", "outside"

# The fifth of a job's threads that look most like a search is counted apart, so that the others cannot dilute it.
PARTS = ("top", "rest")

# A sample is `decoded`, or its process was `gone`, or the read was `refused` or blocked.
OUTCOMES = ("decoded", "gone", "refused")
# Decoded samples by the block of code around them, which can be of several kinds. `blocks.py` tells them apart.
CRYPTOGRAPHIC = ("digest", "aes", "arx", "sponge", "tables", "bitsliced", "jumbled", "field", "swapping")
BLOCKS = (
    *("cryptographic", *CRYPTOGRAPHIC),
    *("mixing", "generator", "multiplying", "simple", "streaming", "scrambling", "limbs"),
    *("float", "straight", "branchy", "loop"),
)
# And by the bytes that their process took in for each second of CPU time. A checksum is well fed, and a search is not.
INTAKES = {"fed": 6e6, "well-fed": 30e6, "gorged": 120e6}
# In a cryptographic block, and not well fed.
SEARCHING = "searching"
SAMPLE_KINDS = (*OUTCOMES, SEARCHING, *BLOCKS, *INTAKES)

# Each decoded sample adds about this many instructions, shared out as those of its block are.
INSTRUCTIONS_A_SAMPLE = 16
INSTRUCTION_KINDS = (
    *("crypto", "rotate", "xor", "shift", "logic", "add", "multiply", "float"),
    *("branch", "compare", "shuffle", "lookup"),
)


class Column(NamedTuple):
    metric: str
    tags: tuple[tuple[str, str], ...] = ()


def _columns_of(part: str) -> list[Column]:
    kinds = [(SAMPLES, kind) for kind in SAMPLE_KINDS] + [(INSTRUCTIONS, kind) for kind in INSTRUCTION_KINDS]
    return [Column(CPU, (("part", part),)), *(Column(name, (("part", part), ("kind", kind))) for name, kind in kinds)]


NODE_COLUMNS = (Column(UP),)
JOB_COLUMNS = (Column(WATCHED), Column(READ), *(column for part in PARTS for column in _columns_of(part)))


class Reading(NamedTuple):
    """The totals of one job, or of the node itself, at one moment."""

    node: str
    tags: tuple[tuple[str, str], ...]
    milliseconds: int
    columns: tuple[Column, ...]
    totals: tuple[float, ...]


# One sample's counts are the fields of one large integer, so that adding them to a tally is a single addition.
_FIELDS = [*SAMPLE_KINDS, *(f"{kind} instruction" for kind in INSTRUCTION_KINDS)]
ONE = {name: 1 << 32 * place for place, name in enumerate(_FIELDS)}


def unpack(counts: int) -> list[int]:
    return [counts >> 32 * place & 0xFFFF_FFFF for place in range(len(_FIELDS))]


_OUTSIDE_PREFIX = "uid-"


def outside_id(uid: int) -> str:
    """What stands for a job's id, for a user's work outside any job."""
    return f"{_OUTSIDE_PREFIX}{uid}"


def outside_uid(job: str) -> int | None:
    uid = job.removeprefix(_OUTSIDE_PREFIX)
    return int(uid) if uid != job and uid.isdecimal() else None
