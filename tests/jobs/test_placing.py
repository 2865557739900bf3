"""Records of sacct's with pipes in several columns of free text."""

import random
from operator import attrgetter
from pathlib import Path

import pytest

from aadhpc import read_jobs
from aadhpc.core.job import TEXT_FIELDS
from aadhpc.jobs.formats.placing import FORMS, FREE_TEXT, Placer
from tests.jobs.both_readers import assert_both_refuse, picked, read_both, saved

RECORDED = Path(__file__).parent / "dumped"
ALL = (
    "Account|AdminComment|Cluster|Comment|Constraints|Container|CPUTimeRAW|DBIndex|Elapsed|ElapsedRaw|Eligible|End|"
    "ExitCode|Flags|GID|Group|JobID|JobIDRaw|JobName|NCPUS|NodeList|Start|State|Submit|SubmitLine|SystemComment|User|"
    "WCKey|WorkDir\n"
    "phys||lab||{}||14400|9001|01:00:00|3600|2026-01-01T00:00:00|2026-01-01T01:00:10|0:0|SchedMain|100|staff|41|41|fit|"
    "4|n1|2026-01-01T00:00:10|COMPLETED|2026-01-01T00:00:00|{}||ann||/home/ann\n"
)
FIGURES = {
    "jobid": ("41", "41_2", "7.batch"),
    "state": ("COMPLETED", "CANCELLED by 0"),
    "start": ("2026-01-01T00:00:10", "Unknown", "1767225610"),
    "elapsed": ("01:00:00",),
    "ncpus": ("4", "41"),
    "maxrss": ("", "12K"),
    "exitcode": ("0:0",),
    "alloctres": ("", "cpu=4,mem=8G"),
}
NAMES = {"user": ("ann", ""), "cluster": ("lab",), "account": ("phys",), "nodelist": ("n[1-2]", "None assigned")}


@pytest.mark.parametrize("constraints", ["", "a|b|c|d", "a|b|c|d|e", "a|b|c|d|e|f", "|".join(["a100"] * 100)])
@pytest.mark.parametrize("command", ["sbatch fit.sh", "sbatch --wrap=cat x | sort | uniq | cut -f1 | wc"])
def test_any_number_of_pipes_among_all_columns(tmp_path, constraints, command):
    path = saved(tmp_path, ALL.format(constraints, command))
    assert picked(read_both(path), "job_id", "cluster", "user", "name", "state", "start", "end") == [
        ("41", "lab", "ann", "fit", "COMPLETED", 1767225610, 1767229210)
    ]
    (job,) = read_jobs(path, "UTC")
    assert (job.nodes, job.extra.get("Constraints", ""), job.extra["SubmitLine"]) == (("n1",), constraints, command)


def test_all_the_columns_of_a_real_sacct():
    path = RECORDED / "22.05-ALL.psv"
    assert picked(read_both(path), "job_id", "name", "user", "cpus")[:2] == [
        ("1", "a|b|c", "root", 1),
        ("2", "wrap", "root", 2),
    ]
    job = read_jobs(path)[0]
    assert job.extra["SubmitLine"].endswith("--wrap=echo a | cat | cat | cat | wc\nsrun true")
    assert (job.extra["WorkDir"], [step.name for step in job.steps]) == ("/home/a/x|y", ["batch", "0"])


def test_all_the_columns_give_what_live_accounting_does(slurm, tmp_path):
    flags = ("--job-name=a|b|c", "--comment=1|2|n1|x", "--profile=none", "--output=/dev/null")
    slurm.wait_for_accounting([job_id := slurm.submit("echo 1 | cat | cat | cat | cat |\ncat", *flags)])
    (job,) = read_jobs(saved(tmp_path, slurm.run("sacct", "-P", f"--jobs={job_id}", "--format=ALL")))
    (live,) = slurm.accounting.runs_of([job_id])
    assert attrgetter(*TEXT_FIELDS, "start", "nodes")(job) == attrgetter(*TEXT_FIELDS, "start", "nodes")(live)


def test_a_value_that_could_be_either_of_two_is_named_and_left_blank(tmp_path, caplog):
    path = saved(tmp_path, "JobID|JobName|NCPUS|Comment|State\n1|a|2||FAILED\n2|a|4|8|b|FAILED\n")
    assert picked(read_both(path), "job_id", "cpus", "state") == [("1", 2, "FAILED"), ("2", None, "FAILED")]
    assert "line 3: its text holds '|' and can be divided in two ways, so NCPUS is left blank" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "JobName|JobID|Comment\na|1|\na|2|3|b\n",
        "JobID|JobName|Start|State\n1|a|5|FAILED\n2|a|5|FAILED|x\n",
        "JobID|JobName|Comment|Extra|WCKey|State\n1|||||FAILED\n2" + "|" * 50_000 + "FAILED\n",
    ],
    ids=["two ids", "a cell too many", "too many ways"],
)
def test_a_row_that_cannot_be_placed_is_refused(tmp_path, text):
    assert_both_refuse(saved(tmp_path, text), "line 3 has .* does not show whose text holds")


def test_a_line_of_a_name_that_ends_in_a_pipe_does_not_end_the_record(tmp_path):
    text = "SubmitLine|JobID|State|JobName|Elapsed\nsbatch|1|FAILED|a|\nb|00:00:01\nsbatch|2|FAILED|c|00:00:02\n"
    assert picked(read_both(saved(tmp_path, text)), "name", "runtime") == [("a|\nb", 1), ("c", 2)]


def test_a_line_of_a_name_is_not_taken_for_the_next_records_start(tmp_path):
    text = "Start|Constraints|JobID|State|JobName\n1797768000|a|1|FAILED|x\n|y\n1797768000|a100|v100|2|FAILED|z\n"
    assert_both_refuse(saved(tmp_path, text), "line 3 begins a record of several lines")


def test_an_odd_id_before_the_free_text_does_not_matter(tmp_path):
    text = "JobID|JobName|State\njob-1|a|FAILED\njob-2|b|c|FAILED\n"
    assert picked(read_both(saved(tmp_path, text)), "job_id", "name")[1] == ("job-2", "b|c")


@pytest.mark.parametrize(("last", "value"), [("State", "FAILED"), ("Account", "phys")])
def test_the_last_line_of_a_script_may_look_like_a_comment(tmp_path, last, value):
    text = f"JobID|SubmitLine|{last}\n1|sbatch a|b c\n# done|{value}\n2|sbatch|{value}\n"
    assert picked(read_both(saved(tmp_path, text)), "job_id", last.lower()) == [("1", value), ("2", value)]


def random_record(rng, pieces):
    """Its free text has the form that Slurm gives it, and is otherwise made of these pieces."""
    columns = {name: rng.choice(values) for name, values in (FIGURES | NAMES).items()}
    for name in FREE_TEXT[:9]:
        own = ("a100", "4", "COMPLETED") if name == "constraints" else pieces
        text = "|".join(rng.choices(own, k=rng.choice((0, 1, 1, 2, 5))))
        columns[name] = text and {"submitline": "sbatch ", "workdir": "/"}.get(name, "") + text
    return dict(rng.sample(list(columns.items()), rng.randint(2, len(columns))))


@pytest.mark.parametrize(
    ("pieces", "known", "least_share"),
    [
        (("", "x", "ann", *(value for values in FIGURES.values() for value in values)), FIGURES, 0.7),
        (("fit", "ann", "x y", "4"), FIGURES | NAMES, 0.7),
    ],
    ids=["text that imitates the other columns", "ordinary text"],
)
def test_no_value_of_a_known_form_is_ever_wrong(pieces, known, least_share):
    rng, given, asked = random.Random(19), 0, 0
    assert known.keys() <= FORMS.keys()
    for _ in range(300):
        record = random_record(rng, pieces)
        cells, doubtful = Placer(list(record), "|").place("|".join(record.values()).split("|"))
        for place, (name, value) in enumerate(record.items()):
            if name in known:
                assert cells[place] == ("" if place in doubtful else value), record
                given, asked = given + (place not in doubtful), asked + 1
    assert least_share * asked < given < asked
