"""Debian 12 has Python 3.11.2. Before 3.11.5, `re` matches wrongly if a whole group is repeated possessively."""

import ast
import re

from aadhpc.testbed.checkout import CHECKOUT

POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)[*+?]\+")


def test_groups_are_atomic_rather_than_possessive():
    found = [
        f"{path}:{node.lineno}"
        for path in (CHECKOUT / "aadhpc").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and POSSESSIVE_GROUP.search(repr(node.value))
    ]
    assert not found, "write (?>(?:...)*) for (?:...)*+"
