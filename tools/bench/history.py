"""Reading generated sacct output as a History, beside a bare pandas.read_csv of the same file."""

import argparse
import sys

from aadhpc.testbed.generated.history import write_history
from tools.bench.measure import cost_of, scratch_folder

# pandas cannot read a name with a pipe in it, so it is allowed to lose those jobs.
_READERS = {
    "pandas.read_csv": "import pandas; pandas.read_csv(sys.argv[1], sep='|', on_bad_lines='skip')",
    "read_history": "from aadhpc.jobs.history import read_history; "
    "assert len(read_history(sys.argv[1], 'Europe/Rome')) == int(sys.argv[2])",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_500_000)
    jobs = parser.parse_args().jobs
    with scratch_folder() as folder:
        write_history(path := folder / "sacct.txt", jobs)
        print(f"{jobs:,} generated jobs with their steps, {path.stat().st_size / 1e6:.0f} MB")
        costs = [cost_of(sys.executable, "-c", f"import sys; {code}", path, jobs) for code in _READERS.values()]
    for name, cost in zip(_READERS, costs, strict=True):
        print(f"{name:16} {cost.seconds:5.1f} s {cost.cpu_seconds:5.1f} s of CPU {cost.megabytes:6.0f} MB")
    bare, ours = costs
    print(f"ratio {ours.seconds / bare.seconds:.2f} (target: at most 3), CPU {ours.cpu_seconds / bare.cpu_seconds:.2f}")


if __name__ == "__main__":
    main()
