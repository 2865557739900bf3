"""The tests and the tools stand apart. What both need is in aadhpc.testbed."""

import re

import pytest

from aadhpc.testbed.checkout import CHECKOUT


@pytest.mark.parametrize(("folder", "other"), [("tests", "tools"), ("tools", "tests")])
def test_neither_imports_the_other(folder, other):
    # The scripts at the top of tools/ have no suffix.
    sources = {*(CHECKOUT / folder).rglob("*.py"), *(path for path in (CHECKOUT / folder).iterdir() if path.is_file())}
    importing = re.compile(rf"^\s*(from|import) {other}\b", re.MULTILINE)
    assert sources
    assert [path for path in sources if importing.search(path.read_text())] == []
