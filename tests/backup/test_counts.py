"""Archiving the probe's counts, which are generated, and removing old days from its folder."""

import shutil
import time
from datetime import UTC, datetime

import pytest

from aadhpc.core.times import DAY, HOUR
from aadhpc.testbed.generated.counts import FLOAT_LOOP, SEARCH, Work
from aadhpc.testbed.samples import stream, write_long_csv
from tests.support import aad

MIDNIGHT = time.time() // DAY * DAY - 4 * DAY


def day(offset):
    return datetime.fromtimestamp(MIDNIGHT + offset * DAY, UTC).date().isoformat()


@pytest.fixture
def site(probed, tmp_path):
    """Job 7 runs over midnight and turns to a search, 8 ends just before midnight, and 9 ran an hour ago."""
    start = MIDNIGHT - 600
    probed.job("7", "n1", start, start + 1200)
    phases = Work("7", start, start + 700, FLOAT_LOOP), Work("7", start + 700, start + 1200, SEARCH)
    probed.probe("n1", start - 60, start + 1300, *phases)
    probed.ran("8", "n2", MIDNIGHT - 302, 300, FLOAT_LOOP)
    probed.ran("9", "n1", int(time.time() - HOUR), 60, FLOAT_LOOP)
    probed.configure(backup={"archive": str(tmp_path / "archive")}, probe={"keep_days": 2})
    return probed


def days_held(site):
    return [path.name for path in sorted(site.counts.glob("20*")) if path.name <= day(1)]


def back_up(site, *flags):
    outcome = site.aad("backup", *flags)
    assert outcome.status == 0, outcome.err
    return outcome


def sweep(site):
    outcome = site.aad("sweep")
    assert outcome.status == 0, outcome.err
    return outcome


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata"])
def test_the_archive_gives_the_same_verdicts_after_the_folder_has_lost_them(site, tmp_path, probe_model, zone):
    site.configure(timezone=zone)
    before = site.records("score", 7, 8)
    assert [one["verdict"] for one in before] == ["suspect", "normal"]
    back_up(site)
    back_up(site, "--verify")
    sweep(site)
    assert days_held(site) == []
    assert [one["verdict"] for one in site.records("score", 7, 8, 9)] == ["unscored", "unscored", "normal"]
    archive = tmp_path / "archive-probe"
    assert site.records("score", 7, 8, "--probe", archive) == before
    assert aad("score", 7, 8, "--source", archive, "--model", probe_model, "--format", "json").records == before


def test_one_day_alone_gives_the_verdict_of_a_job_that_ended_just_before_midnight(site, tmp_path):
    back_up(site, "--day", day(-1))
    assert site.records("score", 8, "--probe", tmp_path / "archive-probe") == site.records("score", 8)


def test_without_an_archive_old_days_just_go(site):
    site.configure(backup={"archive": None}, probe={"keep_days": None})
    sweep(site)
    assert days_held(site) == [day(-1), day(0)]
    site.configure(probe={"keep_days": 4})
    sweep(site)
    assert days_held(site) == [day(0)]


def test_a_day_stays_until_it_and_those_beside_it_are_archived(site):
    assert f"keeps {day(-1)}, {day(0)}, because" in sweep(site).err
    assert "keeps" not in sweep(site).err, "nothing has changed, so nothing is read again"
    back_up(site, "--day", day(-1))
    assert f"keeps {day(0)}, because" in sweep(site).err
    assert days_held(site) == [day(-1), day(0)]


def test_a_day_stays_while_its_copy_is_damaged(site, tmp_path):
    back_up(site)
    next((tmp_path / "archive-probe" / day(0) / "metrics").glob("*samples*")).write_bytes(b"torn")
    sweep(site)
    assert day(0) in days_held(site)
    back_up(site)
    sweep(site)
    assert days_held(site) == []


def test_a_day_stays_if_a_node_wrote_to_it_after_the_copy(site, tmp_path):
    back_up(site)
    site.ran("10", "n3", MIDNIGHT + 5 * HOUR, 60, SEARCH)
    sweep(site)
    assert day(0) in days_held(site)
    shutil.rmtree(tmp_path / "archive-probe" / day(0))
    back_up(site)
    sweep(site)
    assert days_held(site) == []
    assert site.records("score", 10, "--probe", tmp_path / "archive-probe")[0]["verdict"] == "suspect"


def test_a_folder_that_is_not_mounted_completes_no_day(site, tmp_path):
    shutil.rmtree(site.counts)
    site.counts.mkdir()
    site.aad("backup").fails_with(1, "no probe has written")
    assert not (tmp_path / "archive-probe").exists()


def test_the_two_sources_have_an_archive_each_and_one_failing_does_not_stop_the_other(site, tmp_path):
    load = stream("load", range(10), 1)
    load.times[:] += MIDNIGHT - load.times[0]
    site.configure(source=str(write_long_csv(tmp_path / "load.csv", [("n1", load)])))
    rows = site.records("backup", "--day", day(0))
    assert [(row["archive"], row["state"]) for row in rows] == [
        (str(tmp_path / name), "complete") for name in ("archive", "archive-probe")
    ]
    assert [path.name for path in (tmp_path / "archive" / day(0) / "metrics").iterdir()] == ["load.parquet"]
    (tmp_path / "load.csv").unlink()
    assert site.aad("backup", "--day", day(-1)).status == 1
    assert (tmp_path / "archive-probe" / day(-1) / "manifest.json").exists()
    site.configure(probe={"archive": str(tmp_path / "archive")})
    site.aad("backup").fails_with(2, "an archive holds one source")


def test_the_status_has_the_age_of_the_archive_of_counts(site):
    sweep(site)
    back_up(site)
    assert site.records("status")[0]["backup_age_s"] < 2 * DAY
