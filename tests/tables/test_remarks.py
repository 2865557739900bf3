"""Comments and markers are passed over by every reader, and never become jobs."""

import pytest

from aadhpc import read_jobs
from aadhpc.core.errors import InputError
from aadhpc.jobs.history.reading import read_history
from aadhpc.training.labels import Label, read_labels

COMMENTS = ["# the night shift", "#9|cy|FAILED|00:01:00", "  # a, b, c, d, e, f", "#", '# a 3" disk', "#" * 70]
MARKERS = ["second_try", "--- run 2", "Thu Jan  1 00:00:00 UTC 2026", "Thu 01 Jan 2026 12:00:00 AM CET"]
FILES = {
    "pipes": ("JobID|User|State|Elapsed", "1|ann|COMPLETED|00:10:00", "2|bob|FAILED|00:05:00"),
    "commas": ("JobID,User,State,Elapsed", "1,ann,COMPLETED,00:10:00", "2,bob,FAILED,00:05:00"),
    "a name": ("JobID|JobName|State|Elapsed", "1|#1|COMPLETED|00:10:00", "2|b|FAILED|00:05:00"),
    "fixed": (
        "JobID             State    Elapsed \n------------ ---------- ---------- ",
        "1             COMPLETED   00:10:00 ",
        "2                FAILED   00:05:00 ",
    ),
}


@pytest.mark.parametrize("line", COMMENTS + MARKERS)
@pytest.mark.parametrize("has_header", [True, False])
@pytest.mark.parametrize("kind", FILES)
def test_job_records(tmp_path, kind, has_header, line):
    header, first, second = FILES[kind]
    columns = () if has_header else header.partition("\n")[0].replace("|", " ").replace(",", " ").split()
    (path := tmp_path / "jobs").write_text("\n".join([line, *[header] * has_header, first, line, second, line, ""]))
    jobs = read_jobs(path, columns=columns)
    assert [(job.job_id, job.state) for job in jobs] == [("1", "COMPLETED"), ("2", "FAILED")]
    assert len(read_history(path, columns=columns)) == 2


@pytest.mark.parametrize("line", COMMENTS + MARKERS)
def test_labels(tmp_path, line):
    (path := tmp_path / "labels.csv").write_text(f"{line}\njob_id,label\n1,normal\n{line}\n2,abuse\n{line}\n")
    assert read_labels(path) == {"1": Label("normal"), "2": Label("abuse")}


def test_an_id_alone_is_a_record_that_was_cut_short(tmp_path):
    (path := tmp_path / "jobs").write_text("\n".join([*FILES["pipes"], "3"]))
    with pytest.raises(InputError, match="line 4 has 1 values"):
        read_jobs(path)


def test_a_second_header_of_labels_is_passed_over_or_named(tmp_path):
    (path := tmp_path / "labels.csv").write_text("job_id,label\n1,normal\nJob ID,Label\n2,abuse\n")
    assert list(read_labels(path)) == ["1", "2"]
    path.write_text("job_id,label\n1,normal\nlabel,job_id\nabuse,2\n")
    with pytest.raises(InputError, match="line 3 is a header with other columns"):
        read_labels(path)
