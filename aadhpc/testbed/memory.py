"""All of a child's memory. That is more than the probe scans, so it is a harder test for what must not match."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

_PIECE = 1 << 20


def whole_memory(pid: int) -> Iterator[bytes]:
    """Mapped files come first, so that a large heap cannot push them past the scanner's limit."""
    mappings = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        for span, permissions, *_ in sorted(mappings, key=lambda mapping: mapping[4] == "0"):
            start, end = (int(address, 16) for address in span.split("-"))
            if "r" not in permissions or span.startswith("ffff"):
                continue
            with contextlib.suppress(OSError):
                memory.seek(start)
                for address in range(start, end, _PIECE):
                    yield memory.read(min(_PIECE, end - address))
