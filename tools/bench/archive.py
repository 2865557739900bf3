"""Commands on a generated archive of 60,000 jobs a day, when it has one day and when it has eight."""

from aadhpc.core.times import DAY, iso
from aadhpc.testbed.generated.archive import GeneratedJobs, write_archive
from tools.bench.measure import AAD, cost_of, scratch_folder

JOBS, DAYS = GeneratedJobs(began=1_767_225_600, a_day=60_000), 8
LAST = DAYS - 1
JOB, MIDNIGHT = JOBS.with_telemetry(LAST).job_id, JOBS.began + LAST * DAY
COMMANDS = {
    "aad score JOB": ("score", JOB, "--source"),
    "aad jobs JOB": ("jobs", JOB, "--jobs"),
    "aad jobs, for an hour": ("jobs", "--since", iso(MIDNIGHT), "--until", iso(MIDNIGHT + 3600), "--jobs"),
    "aad advise, since a day ago": ("advise", "--user", "user1", "--since", iso(MIDNIGHT), "--jobs"),
}

if __name__ == "__main__":
    with scratch_folder() as folder:
        for days, added in ((1, range(LAST, DAYS)), (DAYS, range(LAST))):
            archive = write_archive(folder / "archive", JOBS, added)
            for name, arguments in COMMANDS.items():
                cost = min((cost_of(AAD, *arguments, archive) for _ in range(3)), key=lambda one: one.cpu_seconds)
                print(f"{days} days, {name:28} {cost.cpu_seconds:5.1f} CPU s {cost.megabytes:5.0f} MB", flush=True)
