"""What all commands have in common."""

import os
import re
import subprocess
import sys
from pathlib import Path

import click
import msgspec
import pytest

from aadhpc import __version__
from aadhpc.cli.main import root
from aadhpc.core.config import Config
from aadhpc.testbed.checkout import CHECKOUT, RECORDED
from tests.support import aad

BIN = Path(sys.executable).parent


def every_command(group=root, path=()):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield (*path, name), command
        if isinstance(command, click.Group):
            yield from every_command(command, (*path, name))


EVERY = {" ".join(path): command for path, command in every_command()}


@pytest.mark.parametrize("name", EVERY)
def test_help_has_an_example_of_the_command(name):
    assert re.search(rf"Examples?:.*aad[ -]{name}", aad(*name.split(), "--help").out, re.DOTALL)


def test_no_help_loads_a_numerical_library():
    code = "import sys; from aadhpc.cli.main import root\n"
    code += f"for name in {list(EVERY)}: root.main([*name.split(), '--help'], standalone_mode=False)\n"
    code += "print(*sys.modules, file=sys.stderr)"
    loaded = set(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stderr.split()
    )
    assert "aadhpc.cli.train" in loaded
    assert not {"numpy", "pyarrow", "scipy", "sklearn", "tensorflow", "matplotlib", "h5py"} & loaded


def test_the_help_has_every_command_in_a_group_with_a_whole_summary_on_one_line():
    text = aad("--help").out
    assert re.findall(r"^(\w[\w ]*):$", text, re.MULTILINE)[1:] == [
        "Set up",
        "Daily review",
        "Models",
        "History",
        "Research",
    ]
    listed = re.findall(r"^  (\w+) +[A-Z].{10,65}\w\.$", text, re.MULTILINE)
    modules = (CHECKOUT / "aadhpc/cli").glob("*.py")
    assert sorted(listed) == sorted(
        path.stem.rstrip("_") for path in modules if re.search(r"^def command\(", path.read_text(), re.MULTILINE)
    )


def test_the_help_and_what_a_node_needs_load_none_of_the_libraries_that_a_node_lacks():
    code = "import sys, aadhpc.cli.options, aadhpc.cli.output, aadhpc.core.config, aadhpc.clients.http\n"
    code += "from aadhpc.cli.main import root; root.main(['--help'], standalone_mode=False)\n"
    code += "print(*sys.modules, file=sys.stderr)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stderr.split()
    assert "aadhpc.clients.http" in loaded
    assert not {"numpy", "pyarrow", "h5py", "jinja2", "rich", "ClusterShell"} & set(loaded)


def test_a_format_means_the_same_everywhere():
    flags = {name: one for name, command in EVERY.items() for one in command.params if "--format" in one.opts}
    assert len(flags) > 20
    assert {name for name, flag in flags.items() if tuple(flag.type.choices) != ("table", "csv", "json")} == set()


@pytest.mark.parametrize("name", [name for name, command in EVERY.items() if not isinstance(command, click.Group)])
def test_an_unknown_flag_is_one_line_and_status_2(name):
    aad(*name.split(), "--no-such-flag").fails_with(2, "aad: error: ", "--no-such-flag", f"`aad {name} --help`")


def test_mistyped_names_get_a_suggestion(tmp_path):
    aad("scroe").fails_with(2, "Did you mean 'score'?")
    aad("score", "--sorce", "x").fails_with(2, "Did you mean", "--source")
    aad("series", "187", *RECORDED, "--metrics", "cputme").fails_with(2, "Did you mean 'CPUTime'?")
    (tmp_path / "aadhpc.yaml").write_text("diagnosis: {modle: m}")
    aad("jobs", "--config", tmp_path / "aadhpc.yaml").fails_with(2, "Did you mean 'model'?")


@pytest.mark.parametrize("program", ["aad", "aad-backup", "aad-dataset", "aad-train"])
def test_version(program):
    assert subprocess.check_output([BIN / program, "--version"], text=True) == f"aadhpc {__version__}\n"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("aad diag", "plain,diagnose"), ("aad score --form", "plain,--format"), ("aad score --source mo", "file,mo")],
)
def test_shell_completion(typed, offered):
    asking = {"_AAD_COMPLETE": "bash_complete", "COMP_WORDS": typed, "COMP_CWORD": str(len(typed.split()) - 1)}
    assert subprocess.check_output([BIN / "aad"], env=os.environ | asking, text=True).split() == [offered]


@pytest.mark.parametrize("arguments", [["--help"], ["jobs", *RECORDED[2:]], ["score", "187", *RECORDED]])
def test_a_closed_pipe_is_quiet(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([BIN / "aad", *arguments], stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert done.stderr == ""


@pytest.mark.parametrize("form", ["table", "csv"])
def test_a_name_that_does_not_fit_the_locale_is_escaped(form, tmp_path):
    (tmp_path / "jobs.txt").write_text("JobID|JobName\n1|ünï\n")
    command = [BIN / "aad", "jobs", "--jobs", tmp_path / "jobs.txt", "--format", form]
    assert rb"\xfcn\xef" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})


def test_the_example_configuration_shows_every_key():
    def keys(schema):
        for field in schema.fields:
            yield field.encode_name
            for kind in getattr(field.type, "types", [field.type]):
                yield from keys(kind) if isinstance(kind, msgspec.inspect.StructType) else ()

    shown = set(re.findall(r"\w+", (CHECKOUT / "etc/aadhpc.yaml").read_text()))
    assert set(keys(msgspec.inspect.type_info(Config))) - shown == {"_written_at"}
