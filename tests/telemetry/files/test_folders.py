"""Which folders are taken for Slurm's profiles."""

import getpass

import pytest

from aadhpc import open_source
from aadhpc.core.errors import InputError
from aadhpc.telemetry.profiles.source import ProfileSource


def holding(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).mkdir() if name.endswith("/") else (folder / name).write_text("{}")
    return folder


@pytest.mark.parametrize(
    "names",
    [
        [],
        [".keep", "lost+found/"],
        ["ada/", "bob/"],
        ["README", "ada/7_batch_n1.h5"],
        ["labels.csv", "7_batch_n1.h5"],
        ["README", f"{getpass.getuser()}/notes.csv"],
    ],
    ids=["new", "a new file system", "pruned", "by user", "flat", "pruned, with what a user left"],
)
def test_a_folder_that_slurm_writes_to(tmp_path, names):
    assert isinstance(open_source(holding(tmp_path, names)), ProfileSource)


@pytest.mark.parametrize("name", ["power.json", "power.csv", "2026/power.json", "profiles/ada/7_batch_n1.h5"])
def test_any_other_folder_is_refused_with_what_it_holds(tmp_path, name):
    with pytest.raises(
        InputError, match=f"holds no profiles, LDMS files or saved answers, only {name.partition('/')[0]};"
    ):
        open_source(holding(tmp_path, [name]))
