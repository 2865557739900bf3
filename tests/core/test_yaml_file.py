import pytest

from aadhpc.core.config import load_config
from aadhpc.core.yaml_file import MAX_BYTES
from tests.support import aad


def nested_aliases(template):
    levels = (f"k{level}: &k{level} {template.format(', '.join([f'*k{level - 1}'] * 9))}" for level in range(1, 30))
    return "\n".join(["k0: &k0 {a: b}", *levels])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        pytest.param("#" * (MAX_BYTES + 1), "over 256 KiB", id="too large"),
        pytest.param(nested_aliases("[{}]"), "aliases expand", id="lists of lists"),
        pytest.param(nested_aliases("{{<<: [{}]}}"), "aliases expand", id="merges of merges"),
        pytest.param(f"a: &a {'x' * 10_000}\nb: [{'*a, ' * 200}]", "aliases expand", id="one long text"),
        pytest.param("exempt: &a {users: *a}", "contains itself", id="a loop"),
        pytest.param("a: " + "[" * 10_000, "nested more than", id="too deep"),
        pytest.param("model: 2026-13-45", "a date or a number", id="no such date"),
    ],
)
def test_a_file_past_a_limit_is_refused(tmp_path, text, words):
    (tmp_path / "aadhpc.yaml").write_text(text)
    aad("jobs", "--config", tmp_path / "aadhpc.yaml").fails_with(2, words)


def test_aliases_and_merges_of_an_ordinary_size_work(tmp_path):
    (tmp_path / "aadhpc.yaml").write_text("jobs: &login {user: ada}\nsource: {<<: *login, timeout: 5}")
    assert load_config(tmp_path / "aadhpc.yaml").source.user == "ada"
