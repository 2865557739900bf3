"""An archive is searched, and not read whole. The work is counted in days opened and rows taken."""

from collections import Counter
from dataclasses import replace

import pyarrow.parquet
import pytest

from aadhpc import read_jobs
from aadhpc.core.config import Config, JobsConfig, VerdictsConfig
from aadhpc.core.times import DAY, HOUR, iso
from aadhpc.jobs import archive_search
from aadhpc.jobs.archive_search import ArchivedJobs
from aadhpc.jobs.selection import JobIndex
from aadhpc.report.history_pages import history_alone
from aadhpc.site import Site
from aadhpc.testbed.generated.archive import FIRST_ID, GeneratedJobs, write_archive
from aadhpc.testbed.samples import make_job
from tests.support import aad

BEGAN, A_DAY, DAYS = 1_767_225_600, 100, 8
JSON = ("--format", "json")


class WithOddRuns(GeneratedJobs):
    def of_day(self, day):
        noon = BEGAN + day * DAY + 12 * HOUR
        yield from super().of_day(day)
        if day in (0, 6):
            yield make_job(job_id="77", start=noon, state="REQUEUED")
            yield make_job(job_id=f"7_{day}", raw_id=f"8{day}", start=noon)
        if day == 7:
            yield make_job(6 * DAY + 60, ["n1", "n2"], job_id="5+1", raw_id="6", start=noon - 6 * DAY - HOUR)
            cancelled = make_job(0, (), job_id="3", start=noon, submit=noon - 5 * DAY, state="CANCELLED")
            yield replace(cancelled, start=None, nominal_start=noon)


JOBS = WithOddRuns(BEGAN, A_DAY)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return write_archive(tmp_path_factory.mktemp("days") / "archive", JOBS, range(DAYS))


@pytest.fixture(scope="module")
def every(archive):
    return read_jobs(archive)


@pytest.fixture
def taken(monkeypatch):
    """The rows that are read whole, by day."""
    taken, read = Counter(), archive_search._read

    def counted(path, chosen):
        taken[int(path.parent.name[-2:]) - 1] += len(rows := read(path, chosen))
        return rows

    monkeypatch.setattr(archive_search, "_read", counted)
    monkeypatch.setattr(archive_search, "_ROWS_AT_ONCE", 32)
    return taken


@pytest.mark.parametrize("job_id", ["77", "7", "7_6", "86", "5", "5+1", "6", "3", "1000350", "1000351", "1000799", "1"])
def test_an_id_finds_what_it_would_in_the_whole_archive(archive, every, taken, job_id):
    found = ArchivedJobs(archive).runs_of([job_id])
    assert found == JobIndex(every).find(job_id)
    assert (bool(found), taken.total()) == (job_id != "1", len(found))


@pytest.mark.parametrize(("first", "last"), [(0, 0.5), (1.4, 1.6), (2.9, 3.1), (7.5, 99), (-9, -5), (50, 60)])
def test_a_stretch_finds_the_runs_that_overlap_it_and_reads_no_others(archive, every, taken, first, last):
    since, until = BEGAN + first * DAY, BEGAN + last * DAY
    expected = [job for job in every if job.end >= since and (job.start or job.submit) <= until]
    assert ArchivedJobs(archive).runs_between(since, until) == expected
    assert taken.total() == len(expected)


def test_a_neighbour_is_found_although_it_ended_days_later(archive, taken):
    jobs = [JOBS.with_telemetry(1), JOBS.with_telemetry(5)]
    assert {run.job_id for run in ArchivedJobs(archive).runs_beside(jobs)} == {"5+1", *(job.job_id for job in jobs)}
    assert set(taken) == {1, 5, 7}


def test_days_whose_statistics_rule_an_id_out_are_not_searched(archive, monkeypatch):
    searched, columns = [], archive_search._columns
    monkeypatch.setattr(archive_search, "_columns", lambda path, names: searched.append(path) or columns(path, names))
    assert len(ArchivedJobs(archive).runs_of([str(FIRST_ID + 2 * A_DAY + 17)])) == 1
    assert [path.parent.name for path in searched] == ["2026-01-01", "2026-01-02", "2026-01-03"]


def test_a_file_without_statistics_is_searched_and_an_unfinished_day_is_not(tmp_path):
    archive = write_archive(tmp_path / "archive", JOBS, range(1, 3))
    path = archive / "2026-01-02/jobs.parquet"
    pyarrow.parquet.write_table(pyarrow.parquet.read_table(path), path, write_statistics=False, row_group_size=7)
    (archive / "2026-01-03/manifest.json").unlink()
    assert [job.job_id for job in ArchivedJobs(archive).runs_of(["1000157", "1000257"])] == ["1000157"]
    assert len(ArchivedJobs(archive).runs_between(None, None)) == A_DAY + 1
    path.write_bytes(path.read_bytes()[:-9])
    aad("jobs", 1000157, "--jobs", archive).fails_with(2, "jobs.parquet is damaged")


def test_scoring_one_job_takes_its_own_rows_alone(archive, taken):
    (scored,) = aad("score", JOBS.with_telemetry(0).job_id, "--source", archive, *JSON).records
    assert scored["score"] is not None
    assert set(taken) == {0}
    assert taken[0] < 5


def test_advice_takes_the_days_since_the_time_given(archive, every, taken):
    since = BEGAN + 6 * DAY
    assert aad("advise", "--jobs", archive, "--since", iso(since), "--user", "user1", *JSON).records
    assert (set(taken), taken.total()) == ({6, 7}, sum(job.end >= since for job in every))
    aad("advise", "--jobs", archive, "--since", iso(since + 9 * DAY)).fails_with(2, "advice needs jobs")


@pytest.mark.parametrize(("until", "days"), [(None, {6, 7}), (BEGAN + 8 * DAY - HOUR, {5, 6, 7})])
def test_a_report_takes_the_archives_last_days(archive, taken, tmp_path, until, days):
    config = Config(jobs=JobsConfig(str(archive)), verdicts=VerdictsConfig(store=str(tmp_path / "none.db")))
    assert history_alone(Site(config), until, days=2).behaviour.detector
    assert set(taken) == days
