"""A plain sentence on what a stretch of a job was running."""

from collections.abc import Mapping

from aadhpc.probe.counters import SAMPLES

_CODE = {
    "digest": "the rounds of a hash function, such as MD5 or SHA",
    "aes": "AES instructions",
    "arx": "rounds of adding, rotating and xor, as in BLAKE or scrypt",
    "sponge": "rounds of rotating and bitwise logic, as in SHA-3",
    "tables": "table look-ups joined by xor, as in bcrypt or DES",
    "bitsliced": "long runs of bitwise logic, as in a bitsliced cipher",
    "jumbled": "randomly generated code, as RandomX runs",
    "field": "fixed-size big-number arithmetic, as on an elliptic curve",
    "swapping": "swapping the bytes of a table, as RC4 does",
    "generator": "ChaCha or Threefry, which also draw random numbers",
    "multiplying": "mixing bits by multiplying and xor",
    "simple": "mixing bits by shifting and xor",
    "scrambling": "shifting and xor among other work",
    "limbs": "big-number arithmetic",
}
_LEAST_SHARE = 0.02
_NEARLY_ALL = 0.8


def what_ran(shares: Mapping[tuple[str, str], float], share_of_cpu: float) -> str:
    """`shares` are by metric and kind, for the threads that had `share_of_cpu` of the job's time on the node."""
    of = {kind: share for (metric, kind), share in shares.items() if metric == SAMPLES}
    whose = (
        "its samples" if share_of_cpu >= _NEARLY_ALL else f"the samples of threads with {share_of_cpu:.0%} of its CPU"
    )
    if of.get(kind := max(_CODE, key=lambda kind: of.get(kind, 0)), 0) < _LEAST_SHARE:
        return f"{whose} resemble those of searches that the model knows, though none are in a hash or a cipher"
    if of.get("well-fed", 0) > 0.5:
        intake = "while it read its input quickly"
    else:
        intake = (
            "while it read too little input for a checksum" if of.get("fed", 0) > 0.5 else "with next to no input read"
        )
    return f"{of[kind]:.0%} of {whose} were in {_CODE[kind]}, {intake}"
