"""What a backup holds, and which days it covers. The telemetry is generated."""

import json
from datetime import datetime

import numpy as np
import pytest

from aadhpc import open_source, read_jobs
from aadhpc.backup import points_writer
from aadhpc.testbed.samples import T0, stream, write_long_csv
from tests.backup.archive import DAY, archived, back_up, manifest_files, recorded, snapshot
from tests.support import aad
from tests.telemetry.contract import RECORDING, StoreContract

JSON = ("--format", "json")
HOUR, DAYS = 3600, 86_400


@pytest.fixture
def table(tmp_path):
    return write_long_csv(tmp_path / "metrics.csv", RECORDING)


@pytest.fixture
def week(tmp_path):
    """An hourly metric from 20 to 26 December."""
    return write_long_csv(tmp_path / "week.csv", [("n1", stream("m", np.arange(-12, 156) * HOUR, 1))])


@pytest.fixture
def out(tmp_path):
    return tmp_path / "archive"


class TestAnArchiveAsASource(StoreContract):
    @pytest.fixture
    def source(self, table, out, monkeypatch):
        monkeypatch.setattr(points_writer, "ROWS_A_GROUP", 50)
        assert back_up(table, out).status == 0
        return open_source(out)


def test_every_point_and_tag_once_and_nothing_printed(table, out):
    assert back_up(table, out) == (0, "", "")
    for metric in ("RSS", "CPUTime", "Pages"):
        assert archived(out / DAY, metric) == recorded(RECORDING, metric)
    assert aad("backup", "--verify", "--out", out, *JSON).records[0]["points"] == 660
    assert not out.stat().st_mode & 0o007


def test_a_tag_that_first_appears_late_and_awkward_names(tmp_path, out, monkeypatch):
    monkeypatch.setattr(points_writer, "ROWS_A_GROUP", 3)
    name = "../LITEON::psc/Out"
    recording = [("n1", stream(name, range(5), 1)), ("n2", stream(name, range(5), 2, rack="7"))]
    back_up(write_long_csv(tmp_path / "m.csv", recording), out)
    assert archived(out / DAY, name) == recorded(recording, name)
    assert [path.parent for path in snapshot(tmp_path)] == [out / DAY / "metrics"]


def test_a_high_rate_metric_is_split_by_node(tmp_path, out):
    recording = [
        (node, stream("power", np.arange(count) / (1000 if ts == "1ms" else 1), np.arange(count), ts=ts))
        for node in ("n1", "n2")
        for ts, count in (("1s", 20), ("1ms", 2000))
    ]
    back_up(write_long_csv(tmp_path / "m.csv", recording), out)
    assert [file["path"] for file in manifest_files(out / DAY)] == [
        "metrics/power/n1.parquet",
        "metrics/power/n2.parquet",
    ]
    assert archived(out / DAY, "power") == recorded(recording, "power")


@pytest.mark.parametrize(("day", "hours"), [("2026-03-29", 23), ("2026-10-25", 25)])
def test_days_on_which_the_clocks_change(tmp_path, out, day, hours):
    noon = datetime.fromisoformat(f"{day}T12:00Z").timestamp() - T0
    table = write_long_csv(tmp_path / "m.csv", [("n1", stream("m", noon + np.arange(-48, 48) * HOUR, 1))])
    days = f"{day[:-2]}{int(day[-2:]) - 1}..{day[:-2]}{int(day[-2:]) + 1}"
    rows = back_up(table, out, "--timezone", "Europe/Rome", *JSON, day=days).records
    assert [row["points"] for row in rows] == [24, hours, 24]
    times = [point[2] for row in rows for point in archived(out / row["day"], "m")]
    assert set(np.diff(times)) == {HOUR}
    back_up(table, out, day=day).fails_with(2, "not midnight in this time zone")


def test_a_second_run_does_only_what_is_missing(table, out):
    back_up(table, out, "--metrics", "RSS")
    first = snapshot(out)
    back_up(table, out)
    second = snapshot(out)
    assert (len(first), len(second)) == (1, 3)
    assert first.items() <= second.items()
    back_up(table, out)
    assert snapshot(out) == second


def test_missed_days_are_caught_up(week, out, today_is):
    today_is("2026-12-21")
    assert [row["day"] for row in back_up(week, out, *JSON, day=None).records] == [DAY]
    today_is("2026-12-24")
    before = snapshot(out)
    assert [row["points"] for row in back_up(week, out, *JSON, day=None).records] == [24] * 4
    assert before.items() <= snapshot(out).items()


def test_a_day_that_is_not_over_never_looks_complete(week, out, today_is):
    today_is(DAY)
    outcome = back_up(week, out, *JSON, day="today")
    assert [(row["state"], row["points"]) for row in outcome.records] == [("provisional", 9)]
    assert not (out / DAY / "manifest.json").exists()
    aad("backup", "--verify", "--out", out).fails_with(1, "before it was over")
    today_is("2026-12-21")
    assert [(row["state"], row["points"]) for row in back_up(week, out, *JSON, day=None).records] == [("complete", 24)]


def test_a_job_that_is_still_running_is_picked_up_when_it_ends(week, out, tmp_path, today_is):
    jobs = tmp_path / "jobs.csv"
    records = f"job_id,nodes,start,end,wckey\n1,n1,{T0},{T0 + HOUR},chem\n2,n1,{T0},"
    jobs.write_text(records + "Unknown,\n")
    today_is("2026-12-21")
    back_up(week, out, day=None, jobs=jobs)
    assert [(job.job_id, job.extra) for job in read_jobs(out)] == [("1", {"wckey": "chem"})]
    jobs.write_text(records + f"{T0 + 2 * DAYS},\n")
    today_is("2026-12-23")
    back_up(week, out, day=None, jobs=jobs)
    assert read_jobs(out) == read_jobs(jobs)
    assert [row["m"] for row in aad("series", 2, "--source", out, "--step", HOUR, *JSON).records] == [1] * 48


def test_a_chosen_metric_without_points_is_a_gap_until_they_come_or_it_is_accepted(tmp_path, out):
    recording = [("n1", stream("early", [0], 1)), ("n1", stream("late", [5 * DAYS], 1))]
    table = write_long_csv(tmp_path / "m.csv", recording)
    back_up(table, out, "--metrics", "early,late").fails_with(1, "no points of late", "--accept-empty")
    back_up(table, out, day="2026-12-21").fails_with(1, "no points of any metric")
    assert not any(out.glob("*/manifest.json"))
    write_long_csv(table, [*recording, ("n1", stream("late", [0], 2))])
    assert back_up(table, out, "--metrics", "early,late", *JSON).records[0]["points"] == 2
    assert back_up(table, out, "--accept-empty", *JSON, day="2026-12-21").records[0]["state"] == "complete"


def test_shards_make_a_day_only_together(table, out):
    states = [back_up(table, out, "--shard", f"{shard}/3", *JSON).records[0]["state"] for shard in (3, 1, 2)]
    assert states == ["waiting for other shards"] * 2 + ["complete"]
    assert archived(out / DAY, "Pages") == recorded(RECORDING, "Pages")


def _flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[20] ^= 1
    path.write_bytes(content)


def _miscount(path):
    manifest = path.parents[1] / "manifest.json"
    content = json.loads(manifest.read_text())
    content["parts"][0]["files"][0]["rows"] += 1
    manifest.write_text(json.dumps(content))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (_flip_a_byte, "does not match its checksum"),
        (_miscount, "does not have the 25 rows"),
        (lambda path: path.unlink(), "m.parquet is missing"),
        (lambda path: (path.parents[1] / "manifest.json").unlink(), "the day is incomplete"),
        (lambda path: (path.parents[1] / "manifest.json").write_text("{"), "is damaged"),
        (lambda path: path.parents[1].rename(path.parents[3] / "moved"), "the day is missing"),
    ],
)
def test_verify_finds_damage(week, out, damage, words):
    back_up(week, out, day="2026-12-20..2026-12-22")
    assert aad("backup", "--verify", "--out", out) == (0, "", "")
    damage(out / "2026-12-21/metrics/m.parquet")
    aad("backup", "--verify", "--out", out).fails_with(1, "2026-12-21", words)


def test_a_lost_file_is_copied_again_but_not_from_a_source_that_has_less(table, out):
    back_up(table, out)
    (out / DAY / "metrics/RSS.parquet").unlink()
    back_up(write_long_csv(table.with_name("expired.csv"), RECORDING[:3]), out).fails_with(1, "only 80 of its 220 rows")
    assert back_up(table, out).status == aad("backup", "--verify", "--out", out).status == 0


def test_an_incomplete_day_is_not_read(table, out, caplog):
    back_up(table, out, "--shard", "0/2")
    assert open_source(out).metric_names() == []
    assert "has no manifest.json" in caplog.text


def test_an_archive_can_be_backed_up(table, out, tmp_path):
    back_up(table, out)
    back_up(out, tmp_path / "again")
    assert archived(tmp_path / "again" / DAY, "RSS") == recorded(RECORDING, "RSS")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--metrics", "RS"), "Did you mean 'RSS'"),
        (("--day", "20.12.2026"), "write it as 2026-01-31"),
        (("--day", "2999-01-01"), "has not begun"),
        (("--shard", "5/4"), "is not I/N"),
        (("--prune-profiles", "30"), "profile folder"),
    ],
)
def test_bad_flags_write_nothing(table, out, flags, words):
    back_up(table, out, *flags).fails_with(2, words)
    assert not out.exists()


def test_a_folder_of_other_things_is_not_made_an_archive(table, tmp_path):
    back_up(table, tmp_path).fails_with(2, "is no archive")


def test_a_damaged_old_day_does_not_cost_the_others(week, out, today_is):
    back_up(week, out, day="2026-12-20..2026-12-21")
    (out / "2026-12-21/manifest.json").write_text("")
    today_is("2026-12-24")
    back_up(week, out, day=None).fails_with(1, "2026-12-21", "is damaged")
    assert aad("backup", "--verify", "--out", out, "--day", "2026-12-22..2026-12-23").status == 0


def test_a_day_that_was_copied_in_part_by_hand_is_finished_by_the_nightly_run(table, out, tmp_path, today_is):
    (tmp_path / "jobs.csv").write_text(f"job_id,end\n1,{T0}\n")
    today_is("2026-12-21")
    back_up(table, out, "--metrics", "RSS")
    assert back_up(table, out, *JSON, day=None).records[0]["points"] == 660
    assert back_up(table, out, *JSON, day=None, jobs=tmp_path / "jobs.csv").records[0]["jobs"] == 1
    (tmp_path / "jobs.csv").write_text(f"job_id,end\n1,{T0}\n2,{T0}\n")
    assert back_up(table, out, *JSON, jobs=tmp_path / "jobs.csv").records[0]["jobs"] == 2
    (out / DAY / "jobs.parquet").unlink()
    back_up(table, out, day=None).fails_with(1, "jobs.parquet is lost")


def test_days_too_old_to_catch_up_are_reported(week, out, tmp_path, today_is):
    back_up(week, out)
    (tmp_path / "aadhpc.yaml").write_text("backup: {catch_up_days: 1}")
    today_is("2026-12-26")
    back_up(week, out, "--config", tmp_path / "aadhpc.yaml", day=None).fails_with(1, "--day 2026-12-21..2026-12-23")


def test_a_provisional_copy_is_not_replaced_by_a_smaller_one(week, out, today_is):
    today_is(DAY)
    back_up(week, out)
    today_is("2026-12-21")
    back_up(write_long_csv(week, [("n1", stream("m", [0], 1))]), out).fails_with(1, "only 1 of its 9 rows")
