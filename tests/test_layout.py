"""The tests and the tools stand apart, with what both need in aadhpc.testbed. The store keeps its SQL to itself."""

import ast
import re

import pytest

from aadhpc.store.database import Database
from aadhpc.testbed.checkout import CHECKOUT


@pytest.mark.parametrize(("folder", "other"), [("tests", "tools"), ("tools", "tests")])
def test_neither_imports_the_other(folder, other):
    # The scripts at the top of tools/ have no suffix.
    sources = {*(CHECKOUT / folder).rglob("*.py"), *(path for path in (CHECKOUT / folder).iterdir() if path.is_file())}
    importing = re.compile(rf"^\s*(from|import) {other}\b", re.MULTILINE)
    assert sources
    assert [path for path in sources if importing.search(path.read_text())] == []


def test_nothing_asks_for_a_sources_class():
    asking = re.compile(r"is(instance|subclass)\(.*, [\w |]*(Source|Store)\b")
    assert asking.search("isinstance(open_source(location), ProfileSource)")
    assert [path for path in (CHECKOUT / "aadhpc").rglob("*.py") if asking.search(path.read_text())] == []


STORE_ONLY = {"sqlite3", "transaction", "quick_transaction", "select_all", "select_lazily", "as_sql", "insert_alerts"}


@pytest.fixture(scope="module")
def reaches_into_store(tmp_path_factory):
    """Finds the names and the strings by which a source would. Cassandra's queries name none of the store's tables."""
    with Database(tmp_path_factory.mktemp("store") / "verdicts.db") as database:
        tables = "|".join(name for (name,) in database.select_all("SELECT DISTINCT tbl_name FROM sqlite_master"))
    sql = re.compile(rf"\b(FROM|INTO|UPDATE|JOIN|TABLE) ({tables})\b|\bPRAGMA\b")

    def find(source):
        nodes = list(ast.walk(ast.parse(source)))
        names = {getattr(node, field, None) for node in nodes for field in ("attr", "name", "module")}
        texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
        return [*(names & STORE_ONLY), *filter(sql.search, texts)]

    return find


def test_no_sql_or_connection_leaves_the_store(reaches_into_store):
    package = CHECKOUT / "aadhpc"
    found = {path: reaches_into_store(path.read_text()) for path in package.rglob("*.py")}
    assert {path.parent for path in found if found[path]} == {package / "store"}


@pytest.mark.parametrize(
    "source",
    ["import sqlite3", "from sqlite3 import connect", "store.transaction()", "f'SELECT {key} FROM watched'"],
)
def test_a_reach_into_the_store_is_noticed(reaches_into_store, source):
    assert reaches_into_store(source)
