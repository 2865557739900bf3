"""`aad report` over 100,000 generated verdicts, with few flagged and with all, and how soon Chromium has the overview.

The recorded jobs' real verdicts head the queue, so that pages with plots are written too. Each generated
suspect has a program and a batch script of 1 kB.
"""

import json
from dataclasses import replace
from pathlib import Path

from aadhpc import load_model, open_source, read_jobs, score_job
from aadhpc.core.evidence import Evidence, Executable, Submission
from aadhpc.core.verdict import Verdict
from aadhpc.store.verdicts import VerdictStore
from aadhpc.testbed.browser import Browser, chromium
from aadhpc.testbed.checkout import DETECTED, OWN_MODEL, RECORDINGS
from aadhpc.testbed.generated.verdicts import generated_verdicts
from tools.bench.measure import AAD, cost_of, scratch_folder

VERDICTS = 100_000


def milliseconds_to_load(browser: Browser, page: Path) -> float:
    def once() -> float:
        browser.open(page)
        return browser.run("performance.getEntriesByType('navigation')[0].loadEventStart")

    return min(once() for _ in range(5))


def milliseconds_to_search(browser: Browser, overview: Path) -> float:
    """The first search, which loads the whole lists."""
    browser.open(overview)
    return browser.run("""(async () => {
        const began = performance.now();
        asked.set("find", "user7");
        await update(tables.filter((table) => table.section));
        return performance.now() - began;
    })()""")


def with_evidence(verdict: Verdict) -> Verdict:
    home, script = f"/home/{verdict.job.user}", "module load a-library-of-some-kind/1.2.3\n" * 25
    program = Executable(f"{home}/bin/solver", "ab" * 32, cpu_seconds=3500, command="solver --input case.dat")
    return replace(verdict, evidence=Evidence(Submission("run", "sbatch run.sh", home, 4, 0, 3600, script), (program,)))


def write_store(path: Path, count: int, flagged: float) -> None:
    model, source = load_model(OWN_MODEL), open_source(RECORDINGS / "profile")
    recorded = [score_job(job, source, model) for job in read_jobs(RECORDINGS / "sacct.txt", "UTC")]
    with VerdictStore(path) as store:
        for verdict in (*recorded, *generated_verdicts(count - len(recorded), flagged)):
            store.add(with_evidence(verdict) if verdict.verdict == "suspect" else verdict)


with scratch_folder() as folder:
    reports = {}
    for count, flagged in ((1000, 0.02), (VERDICTS, 0.02), (VERDICTS, 1)):
        out = reports[count, flagged] = folder / f"report-{count}-{flagged}"
        write_store(store := Path(f"{out}.db"), count, flagged)
        cost = cost_of(AAD, "report", "--store", store, *DETECTED, "--out", out)
        written = json.loads((out / "aad-report.json").read_text())
        on_disk = sum(path.stat().st_blocks * 512 for path in out.rglob("*"))
        print(
            f"{count:,} verdicts, {written['job_pages']:,} pages, {written['plotted']} plotted: {cost.seconds:.0f} s, "
            f"{cost.megabytes:.0f} MB of memory (target: under 500 MB), {on_disk / 1e6:.0f} MB on disk, "
            f"an overview of {(out / 'index.html').stat().st_size / 1000:.0f} kB",
            flush=True,
        )
    with chromium(folder / "browser") as browser:
        small, *large = (milliseconds_to_load(browser, out / "index.html") for out in reports.values())
        few, every = (milliseconds_to_search(browser, out / "index.html") for out in list(reports.values())[1:])
    print(f"the first search takes {few:.0f} ms with 2% flagged, and {every:.0f} ms with nearly all")
    print(f"the overview loads in {max(large):.0f} ms, against {small:.0f} ms for 1,000 verdicts")
