"""One set of tests for sacct with sacctmgr and for pyslurm, on a real Slurm."""

import contextlib
import getpass
import importlib.util
import subprocess
import sys
from types import SimpleNamespace

import pytest

from aadhpc.core.config import SlurmConfig
from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.jobs.accounting import open_accounting
from aadhpc.slurm.accounting import COMMENT_FIELDS
from aadhpc.testbed.samples import make_job
from aadhpc.testbed.servers.launch import wait_for

ODD_NAME = "a|b 'c' \"d\"\ne"
VERDICT = "aad:suspect score=0.97 model=1a2b3c4d"
# The cluster has a network namespace of its own, so nothing else can hold this port.
OTHER_PORT = 26899

# Found, never imported: without a slurm.conf, importing it ends the process.
needs_pyslurm = pytest.mark.skipif(not importlib.util.find_spec("pyslurm"), reason="pyslurm is not installed")
PYTHON = sys.executable


@pytest.fixture(scope="module")
def jobs(slurm):
    held = slurm.submit("true", "--hold"), slurm.submit("true", "--hold", "--array=1-3,5%2")
    ids = SimpleNamespace(
        requeued=slurm.submit('[ -n "$SLURM_RESTART_COUNT" ] || sleep 200', "--requeue"),
        plain=slurm.submit("sleep 1", f"--job-name={ODD_NAME}", "--cpus-per-task=2", b"--comment=caf\xe9 'x'"),
        array=slurm.submit("sleep 1", "--array=1-3"),
        wide=slurm.submit("srun sleep 1; srun -N1 -n1 true", "--nodes=2"),
        het=slurm.run("sbatch", "--parsable", "--wrap=sleep 1", "-n1", ":", "-n2").strip(),
        cancelled=held[0],
        cancelled_array=held[1],
    )
    every = list(vars(ids).values())

    def states_of_requeued():
        return [state for (state,) in slurm.rows([ids.requeued], "State")]

    try:
        slurm.run("scancel", *held)
        wait_for(lambda: states_of_requeued() == ["RUNNING"], "the first run to start")
        slurm.run("scontrol", "requeue", ids.requeued)
        wait_for(lambda: slurm.run("squeue", "-h", "-j", ids.requeued, "-o", "%T").strip() == "PENDING", "the requeue")
        # Slurm would wait two minutes. A node refuses to start a job in the second in which it killed it.
        slurm.run("scontrol", "update", f"JobId={ids.requeued}", "StartTime=now+2")
        wait_for(lambda: len(states_of_requeued()) == 2, "the second run")
        slurm.wait_for_accounting(every)
    except BaseException:
        slurm.run("scancel", *every)
        raise
    return ids


def enter(slurm, folder, monkeypatch, interface, conf=None, **settings):
    """Accounting whose commands, and whose Python for pyslurm, run in the cluster's network namespace."""
    conf = conf or slurm.folder / "etc/slurm.conf"
    for name, program in {"sacct": "sacct", "sacctmgr": "sacctmgr", "python": PYTHON}.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {slurm.folder}/in env SLURM_CONF={conf} {program} "$@"\n')
        (folder / name).chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(folder / "python"))
    return open_accounting(SlurmConfig(interface, bin_dir=str(folder), **settings))


@pytest.fixture(params=["commands", pytest.param("pyslurm", marks=needs_pyslurm)])
def connect(request, slurm, tmp_path, monkeypatch):
    return lambda **settings: enter(slurm, tmp_path, monkeypatch, request.param, **settings)


@pytest.fixture
def accounting(connect):
    return connect()


def test_sluids_are_read_once_slurm_has_them_even_by_a_service_that_was_running(connect, jobs, tmp_path, monkeypatch):
    """The test cluster's DBIndex stands in for the newer column, which shows that same number in base 32."""
    accounting, sacct = connect(), tmp_path / "sacct"
    if "OriginalSLUID" not in subprocess.check_output([sacct, "--helpformat"], text=True):
        assert accounting.runs_of([jobs.plain])[0].tag_ids == (jobs.plain,)
        older = sacct.rename(tmp_path / "older")
        listing = '[ "$1" != --helpformat ] || echo OriginalSLUID'
        sacct.write_text(f'#!/bin/bash\n{listing}\nexec {older} "${{@/OriginalSLUID/DBIndex}}"\n')
        sacct.chmod(0o755)
        monkeypatch.setattr("aadhpc.jobs.accounting._FIELDS_TRUSTED_SECONDS", 0)
    (raw_id, first), (_, second) = (run.tag_ids for run in accounting.runs_of([jobs.requeued]))
    assert raw_id == jobs.requeued
    assert first != second


@pytest.fixture
def comments(slurm, jobs):
    """Reads a field of every run with sacct itself. What a test wrote in these two fields is cleared after it."""
    every = list(vars(jobs).values())
    yield lambda field="AdminComment": [row for row in slurm.rows(every, f"JobID,State,{field}") if row[2]]
    where = f"jobid={','.join(every)}"
    slurm.run("sacctmgr", "-i", "modify", "job", "where", where, "set", "AdminComment=", "SystemComment=")


def test_a_plain_job_keeps_its_odd_name_and_comment(accounting, jobs):
    (run,) = accounting.runs_of([jobs.plain])
    assert (run.job_id, run.raw_id, run.state) == (jobs.plain, jobs.plain, "COMPLETED")
    assert run.name.replace("`", '"') == ODD_NAME  # Slurm stores a double quote as a backtick
    assert (run.cluster, run.user, run.partition, run.qos) == ("lab", getpass.getuser(), "main", "normal")
    assert (run.cpus, run.gpus, len(run.nodes)) == (2, 0, 1)
    assert run.submit <= run.start < run.end
    assert run.comments["Comment"].startswith("caf")


def test_an_array_brings_its_tasks_and_a_task_comes_alone(accounting, jobs):
    tasks = {run.job_id: run for run in accounting.runs_of([jobs.array])}
    assert sorted(tasks) == [f"{jobs.array}_{task}" for task in (1, 2, 3)]
    first, last = tasks[f"{jobs.array}_1"], tasks[f"{jobs.array}_3"]
    assert last.raw_id == jobs.array
    assert accounting.runs_of([last.job_id]) == [last]
    assert accounting.runs_of([first.raw_id, first.job_id]) == [first]


def test_a_heterogeneous_job_brings_its_components_and_a_component_comes_alone(accounting, jobs):
    leader, second = accounting.runs_of([jobs.het])
    assert [(run.job_id, run.cpus) for run in (leader, second)] == [(f"{jobs.het}+0", 1), (f"{jobs.het}+1", 2)]
    assert accounting.runs_of([leader.job_id]) == [leader]
    assert accounting.runs_of([second.raw_id]) == [second]


def test_steps_have_their_own_nodes_and_times(accounting, jobs):
    (run,) = accounting.runs_of([jobs.wide])
    assert [(step.name, len(step.nodes)) for step in run.steps] == [("batch", 1), ("0", 2), ("1", 1)]
    assert run.steps[1].nodes == run.nodes
    assert run.start <= run.steps[1].start < run.steps[1].end <= run.end


def test_a_requeued_job_has_a_run_for_each_start(accounting, jobs):
    first, second = accounting.runs_of([jobs.requeued])
    assert (first.state, second.state) == ("REQUEUED", "COMPLETED")
    assert first.start < second.start


def test_a_job_cancelled_before_it_started_has_no_span(accounting, jobs):
    runs = accounting.runs_of([jobs.cancelled, jobs.cancelled_array])
    assert [run.job_id for run in runs] == [jobs.cancelled, f"{jobs.cancelled_array}_[1-3,5%2]"]
    assert {(run.state, run.finished, run.span) for run in runs} == {("CANCELLED", True, None)}


def test_nothing_for_no_id_or_an_unknown_one(accounting):
    assert accounting.runs_of([]) == accounting.runs_of(["60000000"]) == []
    with pytest.raises(InputError, match="not a job id"):
        accounting.runs_of(["1,2"])


def test_a_stretch_of_time_has_the_runs_that_overlap_it(accounting, jobs):
    first, second = accounting.runs_of([jobs.requeued])
    assert {first, second} <= set(accounting.runs_between(first.start, None))
    assert first in accounting.runs_between(first.start - 1, first.start + 1)
    assert accounting.runs_between(first.submit - 200_000, first.submit - 100_000) == []


@needs_pyslurm
def test_both_interfaces_give_equal_runs(slurm, jobs, tmp_path, monkeypatch):
    every = list(vars(jobs).values())
    by_pyslurm = enter(slurm, tmp_path, monkeypatch, "pyslurm").runs_of(every)
    by_sacct = open_accounting(slurm.config).runs_of(every)
    assert len(by_sacct) == 11
    assert {run.key: run for run in by_pyslurm} == {run.key: run for run in by_sacct}
    assert "pyslurm" not in sys.modules


@pytest.mark.parametrize("part", ["{array}_1", "{array}_3", "{het}+0", "{het}+1"])
def test_a_comment_lands_on_one_task_or_component(accounting, jobs, comments, part):
    job_id = part.format(**vars(jobs))
    accounting.write_comment(accounting.runs_of([job_id]), "AdminComment", VERDICT)
    assert comments() == [[job_id, "COMPLETED", VERDICT]]


def test_one_call_comments_on_several_jobs(accounting, jobs, comments):
    wanted = [jobs.plain, f"{jobs.array}_2", f"{jobs.array}_3", f"{jobs.het}+0"]
    accounting.write_comment(accounting.runs_of(wanted), "AdminComment", VERDICT)
    assert sorted(job_id for job_id, _, _ in comments()) == sorted(wanted)


def test_a_comment_lands_on_the_newest_run_and_is_read_from_it_alone(accounting, jobs, comments):
    accounting.write_comment(accounting.runs_of([jobs.requeued])[1:], "AdminComment", VERDICT)
    assert comments() == [[jobs.requeued, "COMPLETED", VERDICT]]
    assert [run.comments for run in accounting.runs_of([jobs.requeued])] == [{}, {"AdminComment": VERDICT}]


@pytest.mark.parametrize("field", COMMENT_FIELDS)
def test_each_field_is_written_and_cleared(accounting, jobs, field):
    runs = accounting.runs_of([jobs.wide])
    accounting.write_comment(runs, field, VERDICT)
    assert accounting.runs_of([jobs.wide])[0].comments == {field: VERDICT}
    accounting.write_comment(runs, field, "")
    assert accounting.runs_of([jobs.wide])[0].comments == {}


def test_what_cannot_be_written_safely_changes_nothing(accounting, jobs, comments):
    runs = accounting.runs_of([jobs.plain])
    for text in ("it's", "back\\slash", "two\nlines", "Upper"):
        with pytest.raises(ValueError, match="unsafe comment"):
            accounting.write_comment(runs, "AdminComment", text)
    with pytest.raises(InputError, match="not one job"):
        accounting.write_comment(accounting.runs_of([jobs.cancelled_array]), "AdminComment", VERDICT)
    accounting.write_comment([], "AdminComment", VERDICT)
    assert comments() == []


@pytest.fixture
def other_port_conf(slurm, tmp_path):
    conf = tmp_path / "slurm.conf"
    conf.write_text((slurm.folder / "etc/slurm.conf").read_text().replace("Port=26819", f"Port={OTHER_PORT}"))
    return conf


@contextlib.contextmanager
def silent_listener(slurm):
    script = f"import socket; s = socket.create_server(('127.0.0.1', {OTHER_PORT})); print(flush=True); input()"
    command = [slurm.folder / "in", PYTHON, "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as listener:
        try:
            assert listener.stdout.readline()
            yield
        finally:
            listener.kill()


def fails_both_ways(accounting, message):
    with pytest.raises(UnavailableError, match=message):
        accounting.runs_of(["60000000"])
    with pytest.raises(UnavailableError, match=message):
        accounting.write_comment([make_job(job_id="60000000")], "AdminComment", VERDICT)


def test_a_slurmdbd_that_is_down(connect, other_port_conf):
    fails_both_ways(connect(conf=other_port_conf), r"failed: .*check that slurmdbd is up")


def test_a_slurmdbd_that_hangs(connect, slurm, other_port_conf):
    with silent_listener(slurm):
        fails_both_ways(connect(conf=other_port_conf, timeout=1), "no answer in 1 s")


def test_a_broken_slurm_conf_does_not_end_this_process(connect, tmp_path):
    (tmp_path / "slurm.conf").write_text("NoSuchKey=1\n")
    fails_both_ways(connect(conf=tmp_path / "slurm.conf"), "failed: .*configuration file")


def test_a_missing_pyslurm_is_named_at_once(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyslurm", None)
    with pytest.raises(InputError, match=r"not installed.* built against this site's Slurm"):
        open_accounting(SlurmConfig("pyslurm"))


@pytest.mark.parametrize(
    ("module", "error", "message"),
    [
        ("raise ImportError('libslurm.so.37: no such file')", InputError, r"libslurm\.so\.37.* built against"),
        ("import os; os.kill(os.getpid(), 9)", UnavailableError, "pyslurm failed: exit status -9"),
    ],
)
def test_a_pyslurm_built_for_another_slurm(tmp_path, monkeypatch, module, error, message):
    (tmp_path / "pyslurm.py").write_text(module)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(error, match=message):
        open_accounting(SlurmConfig("pyslurm")).runs_of(["1"])
