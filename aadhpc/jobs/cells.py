"""The values of job records, as sacct and other tools spell them. Each parser raises ValueError with a message."""

import contextlib
import functools
import re
import unicodedata

from aadhpc.core.blanks import NOT_RECORDED
from aadhpc.core.times import DAY, HOUR

STATES = (
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "COMPLETING", "CONFIGURING", "DEADLINE", "FAILED", "NODE_FAIL"),
    *("OUT_OF_MEMORY", "PENDING", "PREEMPTED", "REQUEUED", "RESIZING", "REVOKED", "RUNNING", "SUSPENDED", "TIMEOUT"),
)
# Without F, which is "failed" to Slurm and "finished" to PBS.
_OTHER_STATES = {
    "BF": "BOOT_FAIL",
    "CA": "CANCELLED",
    "CD": "COMPLETED",
    "CG": "COMPLETING",
    "DL": "DEADLINE",
    "NF": "NODE_FAIL",
    "OOM": "OUT_OF_MEMORY",
    "PD": "PENDING",
    "PR": "PREEMPTED",
    "R": "RUNNING",
    "RQ": "REQUEUED",
    "TO": "TIMEOUT",
    "CANCELED": "CANCELLED",
    **dict.fromkeys(("COMPLETE", "DONE", "SUCCEEDED", "SUCCESS"), "COMPLETED"),
    **dict.fromkeys(("FAIL", "FAILURE"), "FAILED"),
    "TIMED_OUT": "TIMEOUT",
}
# As in slurm.h: the low byte counts through these, and sacct shows the first of the flags that is set instead.
NUMBERED_STATES = (
    *("PENDING", "RUNNING", "SUSPENDED", "COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED"),
    *("BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY"),
)
_STATE_BITS = {15: "COMPLETING", 14: "CONFIGURING", 13: "RESIZING", 10: "REQUEUED", 20: "REQUEUED", 11: "REQUEUED"}
_STATE_BITS |= {12: "REQUEUED", 19: "REVOKED"}
# The same at every site. Those from 1001 on, such as GPUs, are each site's own.
TRES_IDS = {"cpu": 1, "mem": 2, "node": 4}
# What Slurm's database has for a number that is not set.
UNSET = 0xFFFF_FFFE
SIZES = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40, "P": 1 << 50}

_NUMBER = r"\d{1,20}(?:\.\d*)?(?:[eE][-+]?\d{1,2})?"
_NO_VALUE = re.compile(r"\D*|-\d+(\.\d*)?")
_COUNT = re.compile(r"(?![1-9]\d{0,2}\.\d{3}$)(\d{1,12}(?:\.\d+)?)(?:([KM])|[eE]([-+]?0?\d))?")
_SIZE = re.compile(rf"({_NUMBER}) ?([KMGTP]?)(i?B)?([nc?]?)", re.IGNORECASE)
_PLAIN = re.compile(_NUMBER)
_CLOCK = re.compile(r"(?:(\d{1,12})(?:-| days?,? \+?))?((?:\d{1,12}:){0,3}\d{1,12}(?:[.,]\d+)?)", re.IGNORECASE)
_WITH_UNIT = re.compile(rf"({_NUMBER}) ?(d(?:ays?)?|h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?)[ ,t]*")
_SECONDS_IN = {"d": DAY, "h": HOUR, "m": 60, "s": 1}
# In a list of TRES, or of GRES as Slurm wrote them up to 20.02.
_GPUS = re.compile(r"gres/gpu(:[^=]*)?=(\d{1,12})|(?:^|,)(?:gres[:/])?gpu(:[^:,=]+)?:(\d{1,12})")
_GPU_SHARES = re.compile(r"gres/(shard|mps)(:[^=]*)?=[1-9]")


def count(text: str) -> int | None:
    """sacct shortens 2048 to 2K. 1.024 is refused, as it may have a thousands separator."""
    if found := _COUNT.fullmatch(text):
        return round(float(found[1]) * SIZES[found[2] or ""] * 10.0 ** int(found[3] or 0))
    if text.lower() in NOT_RECORDED:
        return None
    raise ValueError(f"{text[:60]!r} is not a count; write it as 1024")


def seconds(text: str, unit: float = 1) -> float | None:
    """A duration; a bare number counts in `unit`. None for words, such as UNLIMITED and INVALID."""
    if _PLAIN.fullmatch(text):
        return float(text) * unit
    if found := _CLOCK.fullmatch(text):
        parts = found[2].replace(",", ".").split(":")
        if found[1] or len(parts) > 1:
            # After a number of days come the hours, as in sbatch's 1-12. Otherwise the last part is the seconds.
            units = (HOUR, 60, 1) if found[1] else (DAY, HOUR, 60, 1)[-len(parts) :]
            return int(found[1] or 0) * DAY + sum(float(part) * size for part, size in zip(parts, units, strict=False))
    if _NO_VALUE.fullmatch(text):
        return None
    worded = text.lower().removeprefix("p").removeprefix("t")  # 2h30m, or ISO 8601's PT2H30M
    if len(worded) < 100 and not _WITH_UNIT.sub("", worded):
        return sum(float(number) * _SECONDS_IN[name[0]] for number, name in _WITH_UNIT.findall(worded))
    raise ValueError(f"{text[:60]!r} is not a duration; write it as 1-02:30:00")


def seconds_if_any(text: str, unit: float = 1) -> float | None:
    with contextlib.suppress(ValueError):
        return seconds(text, unit)
    return None


def size(text: str, unit: float = 1) -> float | None:
    """Bytes; a bare number counts in `unit`. ReqMem's `n` or `c`, for each node or CPU, is the caller's to apply."""
    if found := _SIZE.fullmatch(text):
        return float(found[1]) * (SIZES[found[2].upper()] if found[2] or found[3] else unit)
    if _NO_VALUE.fullmatch(text):
        return None
    raise ValueError(f"{text[:60]!r} is not an amount of memory; write it as 4000M")


@functools.lru_cache(maxsize=1 << 16)
def state(text: str) -> str:
    """One word in capitals, from such as `CANCELLED by 1000`, `OUT_OF_ME+` or `CD`."""
    word = unicodedata.normalize("NFKC", text).upper().partition(" BY")[0].strip(" .\0").replace(" ", "_")
    if word.endswith("+"):
        begun = word[:-1].removesuffix("_B").rstrip("_")
        whole = [name for name in STATES if name.startswith(begun)]
        return whole[0] if len(whole) == 1 else word
    return _OTHER_STATES.get(word, word)


def state_number(text: str) -> int | None:
    """None unless it could be one of Slurm's."""
    found = re.fullmatch(r"(\d{1,8})(?:\.0)?", text)
    return int(found[1]) if found and int(found[1]) & 0xFF < len(NUMBERED_STATES) else None


def numbered_state(text: str) -> str:
    """As `state`, for Slurm's database."""
    if (number := state_number(text)) is None:
        return state(text)
    return next((name for bit, name in _STATE_BITS.items() if number >> bit & 1), NUMBERED_STATES[number & 0xFF])


@functools.lru_cache(maxsize=1 << 12)
def gpus(tres: str) -> int:
    """The total if it is listed, else the sum over GPU types. A share of a GPU counts as one."""
    counts = {found[0] or found[2]: int(found[1] or found[3]) for found in _GPUS.findall(tres)}
    return counts.get("", sum(counts.values())) or int(shares_a_gpu(tres))


def shares_a_gpu(tres: str) -> bool:
    return bool(_GPU_SHARES.search(tres))


def task_id(job_id: str, array_id: str, task: str) -> str:
    """`12_3`, from a table that has an array's id and its task's number in columns of their own."""
    task, array_id = task.removesuffix(".0"), array_id.removesuffix(".0")
    # Slurm's database has 0 for no array, and UNSET for no task.
    if not (job_id.isdigit() and task.isdigit()) or array_id == "0" or task == str(UNSET):
        return job_id
    return f"{array_id if array_id.isdigit() else job_id}_{task}"


def component_id(job_id: str, leader: str, offset: str) -> str:
    """`12+1`, likewise, for a part of a heterogeneous job."""
    leader, offset = leader.removesuffix(".0"), offset.removesuffix(".0")
    is_part = leader.isdigit() and offset.isdigit() and leader != "0" and offset != str(UNSET)
    return f"{leader}+{offset}" if is_part else job_id
