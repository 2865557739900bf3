import math
import shlex

import pytest

from aadhpc.core.config import Config, SlurmConfig, WatchConfig
from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.core.metrics import SeriesSpec
from aadhpc.service.watch import sstat_feed
from aadhpc.service.watch.sstat_samples import SstatSamples
from aadhpc.slurm.sstat import Reading, Usage, read_steps
from aadhpc.telemetry.presets import PROFILE_METRICS
from aadhpc.testbed.samples import T0, make_job
from tests.support import whole_series
from tests.watch.rig import model_of, running


def sstat_saying(folder, out="", err="", status=0):
    script = f"#!/bin/sh\nprintf %s {shlex.quote(out)}\nprintf %s {shlex.quote(err)} >&2\nexit {status}\n"
    (folder / "sstat").write_text(script)
    (folder / "sstat").chmod(0o755)
    return SlurmConfig(bin_dir=str(folder))


def test_rows_are_read_and_those_without_usage_are_passed_over(tmp_path):
    rows = [
        "7.0|n[1-2]|cpu=1-02:03:04,energy=0,fs/disk=2048,mem=1.5M,pages=3,vmem=4096|energy=0,fs/disk=512",
        "7.batch|n1|cpu=00:00:01,mem=1024|",
        "8.extern|n3||",
        "9.0|n[1-|cpu=00:00:01|",
        "10.0|n1|cpu=00:0",
    ]
    wide, batch = read_steps(
        sstat_saying(tmp_path, "\n".join(rows), "sstat: error: No steps running for job 11"), ["7"]
    )
    assert wide._replace(time=0) == Reading("7", "0", ("n1", "n2"), 0, Usage(93_784, 1.5 * 2**20, 4096, 3, 2048, 512))
    assert math.isnan(batch.usage.bytes_read)


@pytest.mark.parametrize(
    ("err", "status", "error", "words"),
    [
        ("error with the request to n1 rc = Invalid user id", 0, InputError, "SlurmUser or root"),
        ("sstat: error: couldn't get steps for job 7", 0, UnavailableError, "slurmctld"),
        ("sstat: fatal: no configuration", 1, UnavailableError, "no configuration"),
    ],
)
def test_a_failure_is_named_even_if_sstat_exits_with_0(tmp_path, err, status, error, words):
    with pytest.raises(error, match=words):
        read_steps(sstat_saying(tmp_path, err=err, status=status), ["7"])


def test_steps_add_up_to_a_profiles_channels_and_a_wide_step_is_shared_out():
    readings = []
    for second in range(0, 61, 10):
        wide = Usage(8 * second, 4096 * 1024, 0, 0, second * 2**21, second * 2**22)
        readings += [
            Reading("1", "0", ("n1", "n2"), T0 + second, wide),
            Reading("1", "batch", ("n1",), T0 + second, Usage(100 + second, 1024 * 1024, 0, 0, 5, 5)),
            Reading("1", "extern", ("n1", "n2", "n3"), T0 + second, Usage(0, 0, 0, 0, 0, 0)),
        ]
    source, job, spec = SstatSamples(readings), make_job(61, ("n1", "n2", "n3")), SeriesSpec(PROFILE_METRICS, 10)
    assert source.nodes(job) == ["n1", "n2"]
    assert whole_series(source, job, "n1", spec)[:6].tolist() == [[5, 3072, 1, 2]] * 6
    assert whole_series(source, job, "n2", spec)[:6].tolist() == [[4, 2048, 1, 2]] * 6


class Clock:
    """Stands for the `time` module."""

    now = T0

    def time(self):
        return self.now

    monotonic = time

    def sleep(self, seconds):
        self.now += seconds


def test_slurm_is_asked_about_many_jobs_a_call_and_no_faster_than_allowed(monkeypatch):
    clock, calls = Clock(), []

    def read(config, raw_ids):
        calls.append((clock.now, raw_ids))
        usage = Usage(clock.now - T0, 0, 0, 0, 0, 0)
        return [Reading(raw_id, "batch", ("n1",), clock.now, usage) for raw_id in raw_ids]

    monkeypatch.setattr(sstat_feed, "time", clock)
    monkeypatch.setattr(sstat_feed, "read_steps", read)
    jobs = [running(str(age), "elsewhere" if age == 99 else "n1", start=T0 - age) for age in range(100)]
    feed = sstat_feed.SstatFeed(Config(watch=WatchConfig(sstat_jobs_a_second=2)), once=True)
    model = model_of(PROFILE_METRICS[0])
    fetched = feed.fetch([*jobs, running("--help", "n1", start=0)], model, T0)

    assert set(fetched.stretches) == {job.key for job in jobs[40:]}, "the oldest 60, at 30 s"
    assert [(at - T0, len(raw_ids)) for at, raw_ids in calls] == [(at, 20) for at in range(0, 930, 10)]
    for job, cores in [(jobs[50], 1), (jobs[99], math.nan)]:
        stretch, on_grid = fetched.stretches[job.key]
        values = whole_series(fetched.source, stretch, "n1", on_grid.settings.series)
        assert values.ravel().tolist() == pytest.approx([cores] * 30, nan_ok=True)
