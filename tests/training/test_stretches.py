from collections import Counter
from dataclasses import replace

import numpy as np

from aadhpc.core.metrics import Metric, SeriesSpec
from aadhpc.testbed.samples import T0, MemorySource, make_job, stream
from aadhpc.training.metrics.stretches import Sampling, Stretch

SAMPLING = Sampling(count=10, seconds=100, seed=0, since=0, until=2 * T0)
HUGE = make_job(100_000, [f"n{number}" for number in range(500)], job_id="huge")
NOTHING = MemorySource([])


def test_every_job_has_a_turn_before_a_huge_one_has_two():
    jobs = [HUGE, make_job(nodes=(), job_id="never-ran"), *(make_job(job_id=name) for name in "abc")]
    drawn = SAMPLING.of_jobs(NOTHING, jobs)
    assert Counter(stretch.job.job_id for stretch in drawn) == {"huge": 7, "a": 1, "b": 1, "c": 1}


def test_the_seed_decides_the_sample():
    first, again, other = (replace(SAMPLING, seed=seed).of_jobs(NOTHING, [HUGE]) for seed in (1, 1, 2))
    assert first == again != other


def test_stretches_keep_to_the_range_and_do_not_overlap():
    drawn = replace(SAMPLING, since=T0 + 50, until=T0 + 280).of_jobs(NOTHING, [make_job(1000), make_job(50)])
    assert sorted((one.start - T0, one.end - T0) for one in drawn) == [(50, 150), (150, 250), (250, 280)]


def test_a_part_of_a_run_is_read_as_that_run():
    job = make_job(100)

    class ByRun(MemorySource):
        def read(self, run, *rest):
            return super().read(run, *rest) if run.key == job.key else iter(())

    source = ByRun([("n1", stream("load", range(100), range(100)))])
    (piece,) = Stretch(job, "n1", T0 + 40, T0 + 50).series(source, SeriesSpec((Metric("load"),), 1))
    np.testing.assert_array_equal(piece.values[:, 0], range(40, 50))
