"""Backing up the real recordings, and removing them afterwards."""

import os
import shutil

import h5py
import numpy as np
import pyarrow.parquet
import pytest

from aadhpc import open_source, read_jobs
from aadhpc.backup import plan
from aadhpc.testbed.checkout import RECORDINGS
from aadhpc.testbed.generated.profiles import task_rows, write_profile
from aadhpc.testbed.samples import T0
from tests.backup.archive import archived, back_up, manifest_files
from tests.support import aad

DAY = "2026-12-25"
RECORDED_AT = 1_798_200_000
JSON = ("--format", "json")


@pytest.fixture
def profiles(tmp_path, today_is):
    """One user's profiles, as they would be a few weeks later."""
    today_is("2027-01-20")
    shutil.copytree(RECORDINGS / "profile/user1", tmp_path / "profile/user1")
    for path in tmp_path.rglob("*.h5"):
        os.utime(path, (RECORDED_AT, RECORDED_AT))
    return tmp_path / "profile"


def back_up_profiles(profiles, *flags):
    return back_up(profiles, profiles.with_name("archive"), *flags, day=DAY, jobs=RECORDINGS / "sacct.txt")


def left(profiles):
    return sorted(path.name for path in profiles.rglob("*.h5"))


def test_the_archive_gives_the_same_jobs_and_verdicts_even_where_files_were_missing(
    profiles, monkeypatch, recorded_jobs
):
    monkeypatch.setattr(plan, "_JOBS_A_PART", 50)
    (profiles / "user1/15_0_n1.h5").unlink()
    assert back_up_profiles(profiles) == (0, "", "")
    archive = profiles.with_name("archive")
    verdicts = aad(
        "score", "--source", profiles, "--jobs", RECORDINGS / "sacct.txt", "--timezone", "UTC", *JSON
    ).records
    assert {"partial-data", "no-data", None} <= {verdict["reason"] for verdict in verdicts}
    assert aad("score", "--source", archive, *JSON).records == verdicts
    assert read_jobs(archive) == list(recorded_jobs.values())
    assert read_jobs(archive)[0].extra["Timelimit"] == "01:00:00"


def test_one_job_is_read_from_its_own_slice_of_the_day(profiles, monkeypatch):
    monkeypatch.setattr(plan, "_JOBS_A_PART", 30)
    back_up_profiles(profiles)
    archive = profiles.with_name("archive")
    opened, read_metadata = set(), pyarrow.parquet.read_metadata
    monkeypatch.setattr(pyarrow.parquet, "read_metadata", lambda path: opened.add(path.name) or read_metadata(path))
    assert aad("score", 15, "--source", archive, *JSON).records[0]["score"] is not None
    assert (len(opened), len(list(archive.glob("*/metrics/RSS/*")))) == (1, 5)


def test_every_raw_row_is_kept(profiles):
    back_up_profiles(profiles, "--metrics", "RSS")
    back_up_profiles(profiles)
    tables = []
    for path in profiles.rglob("*.h5"):
        with h5py.File(path) as profile:
            tables += [table[:] for node in profile.values() for table in node["Tasks"].values()]
    rows = np.concatenate(tables)
    for column in ("RSS", "CPUTime", "CPUFrequency"):
        points = archived(profiles.with_name("archive") / DAY, column)
        assert sorted(point[2:] for point in points) == sorted(rows[["EpochTime", column]].tolist())


def test_the_nodes_own_tables_are_kept_too(tmp_path):
    path = write_profile(tmp_path / "profile/ada", 1, "batch", "n1", {"0": task_rows(range(60))})
    with h5py.File(path, "r+") as profile:
        profile["n1/Energy"] = np.array([(T0, 350)], [("EpochTime", "u8"), ("Power", "u8")])
    (tmp_path / "jobs.csv").write_text(f"job_id,user,nodes,start,end\n1,ada,n1,{T0},{T0 + 60}\n")
    back_up(tmp_path / "profile", tmp_path / "archive", jobs=tmp_path / "jobs.csv")
    assert "Energy.Power" in open_source(tmp_path / "archive").metric_names()


def test_only_profiles_that_are_archived_unchanged_and_old_enough_are_removed(profiles):
    (profiles / "user1/15_0_n1.h5").write_bytes(b"damaged")
    shutil.copy2(profiles / "user1/18_0_n1.h5", profiles / "user1/9999_0_n1.h5")
    everything = left(profiles)
    assert back_up_profiles(profiles, "--prune-profiles", 30).status == 0
    assert left(profiles) == everything
    os.utime(profiles / "user1/23_0_n1.h5", (RECORDED_AT + 1, RECORDED_AT + 1))
    assert back_up_profiles(profiles, "--prune-profiles", 20).status == 0
    assert left(profiles) == ["15_0_n1.h5", "23_0_n1.h5", "9999_0_n1.h5"]
    assert aad("score", 42, "--source", profiles.with_name("archive"), *JSON).records[0]["reason"] == "indistinct"


def test_nothing_is_removed_if_the_archive_does_not_verify(profiles):
    back_up_profiles(profiles)
    day, everything = profiles.with_name("archive") / DAY, left(profiles)
    damaged = day / next(file["path"] for file in manifest_files(day) if file.get("metric") == "RSS")
    damaged.write_bytes(bytes(damaged.stat().st_size))
    back_up_profiles(profiles, "--prune-profiles", 1).fails_with(1, "no profile is removed", "checksum")
    assert left(profiles) == everything


def test_an_unmounted_profile_folder_is_a_gap(profiles):
    shutil.rmtree(profiles / "user1")
    back_up_profiles(profiles).fails_with(1, "no points of any metric")


def test_profiles_that_turn_up_later_are_copied_when_the_day_is_asked_for_again(profiles):
    away = (profiles / "user1/42_0_n2.h5").rename(profiles.with_name("away"))
    back_up_profiles(profiles)
    away.rename(profiles / "user1/42_0_n2.h5")
    assert back_up_profiles(profiles) == (0, "", "")
    assert aad("score", 42, "--source", profiles.with_name("archive"), *JSON).records[0]["coverage"] == 1
    assert aad("backup", "--verify", "--out", profiles.with_name("archive")).status == 0
