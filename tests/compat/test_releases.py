"""What each release offered is still there, and what it stored still gives the same ids and results.

A folder `release-<commit>` is written once, by write_release.py, and is never edited. These tests use only the
command line and the public API.
"""

import json
import sys
from pathlib import Path

import pytest

from aadhpc.cli import main
from tests.compat import interface
from tests.compat.replay import ANY, copy_of, differences, key_paths, observe

RELEASES = sorted(Path(__file__).parent.glob("release-*"))


def recorded(release, name):
    return json.loads((release / f"{name}.json").read_text())


def each_release(name):
    """One test for each entry of that file, in every release."""
    cases = [
        pytest.param(release, key, old, id=f"{release.name}-{key}")
        for release in RELEASES
        for key, old in recorded(release, name).items()
    ]
    assert cases, "there is no release to compare with"
    return pytest.mark.parametrize(("release", "name", "old"), cases)


@pytest.fixture
def site(release, tmp_path):
    with copy_of(release / "site", tmp_path / "site", recorded(release, "clock")):
        yield


@each_release("commands")
def test_a_command_takes_what_it_took(release, name, old):
    command = interface.find_command(name)
    assert command, f"`{name}` is gone"
    new = interface.describe_command(command)
    assert not old.keys() - new.keys()
    for spelling, was in old.items():
        now = new[spelling]
        assert now["value"] == was["value"], spelling
        assert now["many"] >= was["many"], spelling
        assert now["choices"] is None or (was["choices"] and set(was["choices"]) <= set(now["choices"])), spelling
    assert {key for key in new if new[key]["required"]} <= {key for key in old if old[key]["required"]}


@each_release("scripts")
def test_a_script_starts_and_has_its_flags(release, name, old, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, "-h"])
    with pytest.raises(SystemExit, match=r"^0$"):
        getattr(main, name.replace("-", "_"))()
    assert set(old) <= set(capsys.readouterr().out.replace(",", " ").split())


@each_release("api")
def test_the_api_takes_what_it_took(release, name, old):
    described = interface.describe_api()
    assert name in described
    if old is None:
        assert described[name] is None
        return
    new = {one["name"]: one for one in described[name]}
    positional = [one["name"] for one in old if one["kind"] != "KEYWORD_ONLY"]
    assert list(new)[: len(positional)] == positional
    for was in old:
        now = new.pop(was["name"])
        assert now["kind"] in (was["kind"], "POSITIONAL_OR_KEYWORD"), was
        if was["default"] == "an object":
            assert now["default"] != "required", was
        elif was["default"] != "required":
            assert now["default"] == was["default"], was
    assert not [one for one in new.values() if one["default"] == "required"]


@each_release("api-results")
@pytest.mark.usefixtures("site")
def test_the_api_gives_what_it_gave(release, name, old):
    assert not list(differences(old, interface.use_api()))


@each_release("comments")
def test_a_comment_reads_as_it_did(release, name, old):
    assert interface.comments_of(old["verdict"]) == old["comments"]


@each_release("keys")
@pytest.mark.usefixtures("site")
def test_a_command_prints_the_keys_that_it_printed(release, name, old):
    new, said = observe(name)
    assert new["status"] == old["status"], said
    assert not set(old["keys"]) - key_paths(new["records"])


@each_release("results")
@pytest.mark.usefixtures("site")
def test_what_was_stored_gives_the_same_results(release, name, old):
    for step in old:
        new, said = observe(step["step"])
        assert not list(differences(step["gave"], new)), f"{step['step']}\n{said}"


@pytest.mark.parametrize(
    ("old", "new", "count"),
    [
        ({"a": 0.5, "b": ANY}, {"a": 0.50001, "b": None, "added": 1}, 0),
        ({"a": ANY}, {"renamed": 1}, 1),
        ({"a": [{"b": 0.5}]}, {"a": [{"b": 0.501}]}, 1),
        ([1], [1, 2], 1),
        ({"window_start": 0.0, "window_end": 34.0}, {"window_start": 7.0, "window_end": 22.0}, 0),
        ({"window_start": 0.0, "window_end": 34.0}, {"window_start": 34.0, "window_end": 68.0}, 2),
        ([1, "1", None, 1_797_768_000.0], [True, 1, 0.0, 1_797_768_001.0], 4),
    ],
)
def test_only_added_keys_and_rounding_are_no_difference(old, new, count):
    assert len(list(differences(old, new))) == count
