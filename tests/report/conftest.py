import pytest

from aadhpc.testbed.browser import chromium
from tests.report.generated import CHANNELS, generated_work
from tests.report.stitched import write_jobs
from tests.support import aad


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """A configuration whose store does not exist yet, and that finds no Slurm."""
    path = tmp_path / "aadhpc.yaml"
    path.write_text(f"verdicts: {{store: {tmp_path}/verdicts.db}}\nslurm: {{bin_dir: {tmp_path}}}\n")
    monkeypatch.setenv("AADHPC_CONFIG", str(path))
    return path


@pytest.fixture(scope="package")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture(scope="session")
def forest(tmp_path_factory):
    """A detector trained on generated jobs, some of which are grouped by their owner's name."""
    return _train(tmp_path_factory.mktemp("forest"), ["normal", "abuse"] * 15)


@pytest.fixture(scope="session")
def classifier(tmp_path_factory):
    return _train(tmp_path_factory.mktemp("classifier"), ["normal", "abuse", "copy"] * 10)


def _train(folder, labels):
    jobs = [
        {"job_id": 100 + at, "user": f"person{at}", "nodes": {f"t{at}": generated_work(label, 30, seed=100 + at)}}
        for at, label in enumerate(labels)
    ]
    rows = [f"{100 + at},{label},{f'person{at}' if at % 3 else 'program'}\n" for at, label in enumerate(labels)]
    (folder / "labels.csv").write_text("job_id,label,group\n" + "".join(rows))
    inputs = (*write_jobs(folder, CHANNELS, jobs), "--metrics", ",".join(CHANNELS), "--labels", folder / "labels.csv")
    assert aad("dataset", *inputs, "--out", folder / "dataset").status == 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("aadhpc.training.card.can_plot", lambda: False)  # drawing its curves takes longest
        trained = aad("train", folder / "dataset", "--recipe", "forest", "--split-by", "job", "--out", folder / "model")
    assert trained.status == 0, trained.err
    return folder / "model"
