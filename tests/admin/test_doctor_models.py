"""`aad doctor` on a second model and a diagnosis model. No Slurm is in reach, which these checks do not need."""

import json
import shutil

import msgspec
import pytest
import yaml

from aadhpc.core.files import bundled
from aadhpc.scoring.model import NETWORK, save_model
from aadhpc.testbed.checkout import RECORDINGS
from tests.diagnosis.conftest import lab  # noqa: F401 - a fixture
from tests.support import aad


@pytest.fixture
def finds(open_folder):
    def finds(check, status, words, **settings):
        files = {"store": str(open_folder / "own/verdicts.db"), "log": str(open_folder / "own/verdicts.jsonl")}
        usual = {"source": str(RECORDINGS / "profile"), "slurm": {"bin_dir": "/nonexistent"}, "verdicts": files}
        usual["worker"] = {"spool": str(open_folder / "no-spool")}
        (config := open_folder / "aadhpc.yaml").write_text(yaml.safe_dump(usual | settings))
        outcome = aad("doctor", "--config", config, "--format", "json")
        (finding,) = [one for one in map(json.loads, outcome.out.splitlines()) if one["check"] == check]
        assert finding["status"] == status, finding
        assert words in f"{finding['detail']} {finding['fix']}"

    return finds


@pytest.fixture
def second(open_folder, detector):
    """The detector, but for another period."""
    settings = msgspec.structs.replace(detector.settings, coarsest_step=20)
    (folder := open_folder / "second").mkdir()
    save_model(folder, settings, (bundled("model") / NETWORK).read_bytes(), {})
    return folder


def test_a_second_model(finds, second):
    finds("second-model", "ok", "not used")
    finds("second-model", "ok", "loads", second_model=str(second))
    finds("second-model", "warn", "cannot disagree", second_model=str(second), model=str(second))
    finds("second-model", "fail", "has no metric", second_model=str(bundled("model") / "jobstats"))
    finds("second-model", "warn", "because of `source`", second_model=str(second), source="/nonexistent")
    (second / NETWORK).write_bytes(b"cut short")
    finds("second-model", "fail", "damaged", second_model=str(second))


def test_a_diagnosis_model(finds, lab, second):  # noqa: F811
    finds("diagnosis-model", "ok", "not used")
    own = {"model": str(lab.model), "source": str(lab.source)}
    finds("diagnosis-model", "ok", "hog", diagnosis=own, source="/nonexistent")
    finds("diagnosis-model", "fail", "has no metric", diagnosis={"model": str(lab.model)})
    finds("diagnosis-model", "fail", "/nonexistent", diagnosis=own | {"source": "/nonexistent"})
    finds("diagnosis-model", "fail", "aad diagnose train", diagnosis=own | {"model": str(second)})


def test_root_can_load_a_model_that_the_service_cannot(finds, second, open_folder, as_root, monkeypatch):
    monkeypatch.setattr("aadhpc.admin.doctor.service_checks.closed_part_of_aadhpc", lambda _: None)
    (open_folder / "own").mkdir()
    shutil.chown(open_folder / "own", "daemon")
    second.chmod(0o755)
    for file in second.iterdir():
        file.chmod(0o644)
    finds("store", "ok", "daemon", second_model=str(second))
    (second / NETWORK).chmod(0o600)
    for settings in ({"second_model": str(second)}, {"diagnosis": {"model": str(second)}}):
        finds("store", "fail", f"daemon cannot read {second / NETWORK}", **settings)
    mail = {
        "host": "localhost",
        "port": 25,
        "from": "a",
        "to": "b",
        "user": "a",
        "password_file": str(second / NETWORK),
    }
    finds("store", "fail", "daemon cannot read", alerts={"mail": mail})
