import re

import pytest

from aadhpc.core.config import Config, load_config
from aadhpc.core.errors import InputError
from aadhpc.core.files import bundled


def loaded(tmp_path, text):
    (tmp_path / "aadhpc.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config(tmp_path / "aadhpc.yaml")


def test_an_empty_file_gives_the_defaults(tmp_path):
    assert loaded(tmp_path, "# nothing\nslurm:\n") == Config()


def test_the_environment_names_the_file(tmp_path, monkeypatch):
    loaded(tmp_path, "source: kairosdb://examon\n".encode("utf-16"))
    monkeypatch.setenv("AADHPC_CONFIG", str(tmp_path / "aadhpc.yaml"))
    assert load_config().source.location == "kairosdb://examon"


def test_the_shipped_example_is_valid_with_every_key_switched_on(tmp_path):
    example = (bundled("etc") / "aadhpc.yaml").read_text()
    assert loaded(tmp_path, example).verdicts.comment_field == "none"
    config = loaded(tmp_path, re.sub(r"(?m)^( *)# (?!location: kairos)(\w+:|  - )", r"\1\2", example))
    assert [channel.name for channel in config.series.metrics[1].channels()] == ["UTIL_P0{occ=1}", "UTIL_P0{occ=2}"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modle: x", "unknown key 'modle'. Did you mean 'model'"),
        ("worker: {spol: x}", "unknown key 'worker.spol'. Did you mean 'spool'"),
        ("series: {metrics: [{name: a, kynd: gauge}]}", "Did you mean 'kind'"),
        ("series: {metrics: [{name: a, kind: countr}]}", "Did you mean 'counter'"),
        ("verdicts: {comment_field: admincomment}", "Did you mean 'AdminComment'"),
        ("series: {step: 0}", "series.step: expected"),
        ("series: {metrics: [{name: a, tags: {cmp: []}}]}", "length >= 1"),
        ("worker: {spool: a}\nworker: {spool: b}", "line 2.*set twice"),
        ("source:\n\tlocation: x", "line 2: not valid YAML"),
        ("- a list", "key: value"),
        ("version: 2\nnew_key: 1", "upgrade aadhpc"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        loaded(tmp_path, text)
