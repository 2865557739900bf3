"""Looking at an archive as any reader of Parquet would, without aadhpc's own code."""

import json

import pyarrow.parquet

from tests.support import aad

DAY = "2026-12-20"  # the day of T0


def back_up(source, out, *flags, day=DAY, jobs=None):
    records = ("--jobs", jobs) if jobs else ("--no-jobs",)
    return aad(
        "backup",
        "--source",
        source,
        "--out",
        out,
        *records,
        "--timezone",
        "UTC",
        *(("--day", day) if day else ()),
        *flags,
    )


def manifest_files(day_folder):
    return [
        file
        for part in json.loads((day_folder / "manifest.json").read_text())["parts"]
        for file in part.get("files", ())
    ]


def archived(day_folder, metric):
    """Each point as (node, tags, Unix seconds, value)."""
    points = []
    for file in manifest_files(day_folder):
        for row in (
            pyarrow.parquet.read_table(day_folder / file["path"]).to_pylist() if file.get("metric") == metric else ()
        ):
            values = [row.pop(column, None) for column in ("value_text", "value_long", "value")]
            node, time, _ = row.pop("node"), row.pop("timestamp").timestamp(), row.pop("name")
            tags = sorted((tag, value) for tag, value in row.items() if value)
            points.append((node, tags, time, next(value for value in values if value is not None)))
    return sorted(points, key=lambda point: point[:3])


def recorded(recording, metric):
    return sorted(
        (node, sorted(one.tags.items()), time, value)
        for node, one in recording
        for time, value in zip(one.times.tolist(), one.values.tolist(), strict=True)
        if one.metric == metric
    )


def snapshot(folder):
    """Changes if any Parquet file is written again."""
    return {
        path: (path.stat().st_ino, path.stat().st_mtime_ns)
        for path in folder.rglob("*.parquet")
        if ".work" not in path.parts
    }
