"""Checking, copying, rebuilding and erasing from generated stores of 18,000 and 180,000 verdicts."""

import time
from pathlib import Path

from aadhpc.core.config import load_config
from aadhpc.store.copying import copy_store
from aadhpc.store.verdict_log import flush_to_log
from aadhpc.store.verdicts import VerdictStore
from aadhpc.testbed.generated.verdicts import generated_verdicts
from tools.bench.measure import AAD, cost_of, scratch_folder


def measure(folder: Path, count: int) -> None:
    folder.mkdir()
    store, log, copy, config = (folder / name for name in ("verdicts.db", "log", "store/copy.db", "aadhpc.yaml"))
    config.write_text(f"verdicts: {{store: {store}, log: {log}, retention_days: null}}")
    with VerdictStore.of(load_config(config).verdicts) as opened:
        for number, verdict in enumerate(generated_verdicts(count, 0.02), 1):
            opened.add(verdict)
            if number % 6000 == 0:
                flush_to_log(opened, log)
        began = time.process_time()
        copy_store(opened, copy)
        copied = time.process_time() - began
    print(f"{count:,} verdicts, {store.stat().st_size / 1e6:.0f} MB; the log has {log.stat().st_size / 1e6:.0f} MB")
    print(f"  the nightly copy: {copied:.1f} CPU s")

    def report(what: str, *words: object) -> None:
        cost = cost_of(AAD, *words, "--config", config)
        print(f"  {what}: {cost.cpu_seconds:.1f} CPU s, {cost.megabytes:.0f} MB", flush=True)

    report("check", "store", "check")
    report("rebuild from the log, the copy and the store", "store", "rebuild", "--copy", copy)
    store.unlink()
    report("rebuild from the log alone", "store", "rebuild")
    report("erase", "records", "erase", "user7", "--yes", "--keep-comments")


if __name__ == "__main__":
    with scratch_folder() as scratch:
        for verdicts in (18_000, 180_000):
            measure(scratch / str(verdicts), verdicts)
