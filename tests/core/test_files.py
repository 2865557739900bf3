import pytest

from aadhpc.core.errors import InputError
from aadhpc.core.files import atomic_folder


def write(folder, text, fail=False):
    with atomic_folder(folder, "marker") as draft:
        (draft / "marker").write_text(text)
        if fail:
            raise KeyboardInterrupt


def test_an_interrupted_write_leaves_what_was_there(tmp_path):
    write(tmp_path / "out", "old")
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "out", "new", fail=True)
    assert (tmp_path / "out/marker").read_text() == "old"
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_replacing_an_earlier_output_keeps_the_users_own_files(tmp_path):
    write(tmp_path / "out", "old")
    (tmp_path / "out/notes").write_text("mine")
    write(tmp_path / "out", "new")
    assert {path.name: path.read_text() for path in (tmp_path / "out").iterdir()} == {"marker": "new", "notes": "mine"}


def test_some_other_folder_is_refused(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="already exists"):
        write(tmp_path, "new")
