"""How soon 100 MB of newlines under a header is refused, beside reading the header and its one job alone."""

import gzip

from tools.bench.measure import AAD, cost_of, scratch_folder

HEAD = b"JobID|User|Start|End|NodeList\n1|ada|2026-01-01T00:00:00|2026-01-01T01:00:00|n1\n"
FLOOD = HEAD + b"\n" * 100_000_000

with scratch_folder() as folder:
    for name, content, code in (("one job", HEAD, 0), ("gzipped", gzip.compress(FLOOD), 2), ("plain", FLOOD, 2)):
        (folder / "jobs").write_bytes(content)
        seconds = min(cost_of(AAD, "jobs", "--jobs", folder / "jobs", exits=[code]).cpu_seconds for _ in range(3))
        print(f"{name:8} {seconds:.1f} CPU s")
