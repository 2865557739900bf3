"""Parsers of whole files: each reads back what was written, and refuses a damaged file with a message."""

import contextlib
import csv
import gzip
import io
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aadhpc import open_source, read_jobs, score_job
from aadhpc.core.errors import InputError
from aadhpc.core.job import Job, Step
from aadhpc.core.metrics import Metric
from aadhpc.core.times import iso
from aadhpc.jobs.archive import write_jobs
from aadhpc.service.spool import Spool
from aadhpc.tables.reader import open_table, read_rows
from aadhpc.testbed.checkout import RECORDINGS
from aadhpc.testbed.samples import T0, make_job
from aadhpc.training.labels import Label, read_labels

LONG = f"timestamp,node,name,value,occ\n{T0},n1,m,1.5,1\n{iso(T0 + 1)},n1,m,,2\n".encode()
WIDE = b"timestamp;node;m;rack\n2026-12-20 12:00:00;n1;1,5;a\n2026-12-20 12:00:01;n1;NA;b\n"
LDMS = f"#Time,Time_usec,ProducerName,job_id,m\n{T0}.5,500000,n1,0,7\n{T0 + 1}.5,500000,n1,0,8\n".encode()

slow = settings(max_examples=20)
cells = st.text(st.sampled_from("ab1 ,;|\t\"'\n=é\\"), max_size=6).map(str.strip)
names = st.text("abc", min_size=1, max_size=3)
numbers = st.floats(allow_nan=False, allow_infinity=False)
SPLINTERS = [
    b"",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b'"',
    b",",
    b"|",
    b";",
    b"-",
    b".",
    b"[",
    b"9" * 30,
    b"9" * 400,
    b"e99",
    b"\\E",
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("files") / "table"


@st.composite
def damaged(draw, content):
    for _ in range(draw(st.integers(1, 3))):
        place = draw(st.sampled_from(range(len(content) + 1)))
        content = (
            content[:place] + draw(st.sampled_from(SPLINTERS)) + content[place + draw(st.sampled_from([0, 1, 9])) :]
        )
    return content


@st.composite
def saved(draw, rows):
    """In any of the ways that editors and spreadsheets save a table."""
    text = io.StringIO()
    text.write(draw(st.sampled_from(["", "A title\n\n"])))
    delimiter, ending = draw(st.sampled_from(",;|\t")), draw(st.sampled_from(["\n", "\r\n"]))
    csv.writer(text, delimiter=delimiter, lineterminator=ending).writerows(rows)
    content = text.getvalue().encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))
    return gzip.compress(content) if draw(st.booleans()) else content


@given(st.lists(st.tuples(names, cells, cells).map(list), max_size=5), st.data())
@slow
def test_a_table_is_read_as_it_was_written(path, rows, data):
    path.write_bytes(data.draw(saved([["Job ID", "Label", "other"], *rows])))
    table = open_table(path, {"job_id": ["job_id"], "label": ["label"]}, required=["job_id", "label"])
    assert [row for _, row in read_rows(table)] == rows


@given(st.dictionaries(st.integers(1, 99).map(str), st.tuples(cells.filter(bool), cells), min_size=1), st.data())
@slow
def test_labels_are_read_as_they_were_written(path, labels, data):
    path.write_bytes(
        data.draw(saved([["job_id", "label", "group"], *([key, *label] for key, label in labels.items())]))
    )
    assert read_labels(path) == {key: Label(*label) for key, label in labels.items()}


@given(st.dictionaries(st.tuples(st.integers(0, 59), cells.filter(bool)), numbers, min_size=1, max_size=8), st.data())
@slow
def test_a_long_table_gives_back_its_points(path, points, data):
    time = data.draw(st.sampled_from([str, iso, lambda seconds: seconds * 1000]))
    rows = [[time(T0 + second), "n1", "m", value, tag] for (second, tag), value in points.items()]
    path.write_bytes(data.draw(saved([["timestamp", "node", "name", "value", "part"], *rows])))
    streams = open_source(path, "UTC").read(make_job(), "n1", [Metric("m")], T0, T0 + 60)
    assert points == {
        (time - T0, one.tags["part"]): value
        for one in streams
        for time, value in zip(one.times, one.values, strict=True)
    }


@given(st.lists(st.tuples(numbers, numbers), min_size=1, max_size=4), st.booleans(), st.integers(0, 12))
@slow
def test_an_ldms_file_gives_its_whole_rows(tmp_path_factory, rows, header_apart, torn):
    folder, header = tmp_path_factory.mktemp("ldms"), "#Time,ProducerName,a,b\n"
    body = (
        "".join(f"{T0 + second}.5,n1,{a},{b}\n" for second, (a, b) in enumerate(rows)) + f"{T0 + 9},n1,1,25"[: 5 + torn]
    )
    (folder / "meminfo.17").write_text(body if header_apart else header + body)
    (folder / "meminfo.HEADER.17").write_text(header)
    streams = open_source(folder).read(make_job(), "n1", [Metric("meminfo.a"), Metric("b")], T0, T0 + 60)
    assert list(zip(*(one.values for one in streams), strict=True)) == rows


@st.composite
def jobs(draw, name=cells):
    ids = draw(st.lists(st.from_regex(r"[1-9]([_+][0-9])?", fullmatch=True), min_size=1, max_size=3, unique=True))
    found = []
    for number, job_id in enumerate(ids):
        start, seconds = T0 + draw(st.integers(0, 999)), draw(st.integers(0, 999))
        its_steps = draw(st.lists(st.sampled_from(["batch", "extern", "0"]), unique=True))
        steps = tuple(Step(step, ("n1",), start, start + seconds, 2.5) for step in its_steps)
        fields = {"state": "FAILED", "cpu_seconds": 2.5, "name": draw(name), "steps": steps}
        found.append(Job(job_id, str(number), ("n1", "n2"), start, start + seconds, **fields))
    return found


@given(jobs(st.text("ab|\n1.", max_size=6).filter(lambda name: name == name.strip("|\n") and "\n|" not in name)))
@slow
def test_saved_sacct_output_survives_job_names_with_pipes_and_newlines(path, written):
    lines = ["JobID|JobIDRaw|State|Start|End|NodeList|TotalCPU|JobName"]
    for job in written:
        middle = f"FAILED|{job.start}|{iso(job.end)}"
        lines.append(f"{job.job_id}|{job.raw_id}|{middle}|n[1-2]|00:02.500|{job.name}")
        lines += [f"{job.job_id}.{step.name}|{job.raw_id}.{step.name}|{middle}|n1|00:02.500|x" for step in job.steps]
    path.write_text("\n".join(lines) + "\n")
    read = read_jobs(path, "UTC")
    assert [replace(job, name="") for job in read] == [replace(job, name="") for job in written]
    assert [job.name.split() for job in read] == [job.name.split() for job in written]
    assert {step.cpu_seconds for job in read for step in job.steps} <= {2.5}


@given(jobs())
@slow
def test_archived_job_records_lose_nothing(path, written):
    write_jobs(path, written)
    assert (read := read_jobs(path)) == written
    assert {step.cpu_seconds for job in read for step in job.steps} <= {2.5}


@given(damaged(LONG) | damaged(WIDE) | damaged(LDMS))
def test_damaged_telemetry_is_read_or_refused(path, content):
    path.write_bytes(content)
    with contextlib.suppress(InputError):
        source = open_source(path, "Europe/Rome")
        for one in source.read(make_job(), "n1", source.default_metrics(), 0, np.inf):
            assert (np.diff(one.times) >= 0).all()
            assert iso(one.times[-1])


@given(st.lists(st.tuples(st.integers(0, 4000), st.sampled_from([0, 1, 0x7F, 0xFF])), min_size=1, max_size=30))
@slow
def test_a_damaged_profile_always_ends_in_a_verdict(tmp_path_factory, recorded_jobs, detector, changes):
    folder, job = tmp_path_factory.mktemp("profile"), recorded_jobs["118"]
    content = bytearray((RECORDINGS / "profile/user1/118_batch_n1.h5").read_bytes())
    for place, byte in changes:
        content[place] = byte
    (folder / "118_batch_n1.h5").write_bytes(content)
    verdict = score_job(job, open_source(folder), detector)
    assert verdict.verdict != "unscored" or (verdict.reason and verdict.detail.isprintable())


@given(st.integers(1, 2**32), st.from_regex(r"[a-z0-9_.-]{0,9}", fullmatch=True), st.text("v12.a -\n$", max_size=9))
def test_the_spool_takes_the_hooks_names_and_leaves_others_alone(tmp_path_factory, raw_id, cluster, other):
    folder = tmp_path_factory.mktemp("spool")
    for name in (f"v1.{raw_id}.77.{cluster}", f"v1.x{other}"):
        (folder / name).touch()
    assert [(entry.raw_id, entry.cluster) for entry in Spool(folder).entries()] == [(str(raw_id), cluster)]
    assert (folder / f"v1.x{other}").exists()
