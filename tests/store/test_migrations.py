import itertools
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.store import database, migrations
from aadhpc.store.database import Database
from aadhpc.store.migrations import STEPS, columns_at
from tests.support import aad

# Opens a store, and is killed just before the migration's statement of the given number.
KILLED = """
import itertools, os, pathlib, signal, sys
from aadhpc.store import database, migrations

def migrate(connection, numbers=itertools.count()):
    connection.set_trace_callback(lambda _: next(numbers) == int(sys.argv[2]) and os.kill(os.getpid(), signal.SIGKILL))
    migrations.migrate(connection)

database.migrate = migrate
database.Database(pathlib.Path(sys.argv[1])).close()
"""


def ask(path, query):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(query).fetchall()


def version(path):
    return ask(path, "PRAGMA user_version")[0][0]


def schema(path):
    return {name: sql and "".join(sql.split()) for name, sql in ask(path, "SELECT name, sql FROM sqlite_master")}


def rows(path):
    """Of the first release's tables."""
    tables = re.findall(r"CREATE TABLE IF NOT EXISTS (\w+)", "".join(STEPS[0]))
    columns = {table: ", ".join(name for name, *_ in columns_at(1)[table]) for table in tables}
    return {table: ask(path, f"SELECT rowid, {columns[table]} FROM {table}") for table in tables}


@pytest.fixture
def add_step(monkeypatch):
    def add(*statements):
        for module in (database, migrations):
            monkeypatch.setattr(module, "STEPS", [*STEPS, statements])

    return add


def test_a_released_store_keeps_every_row_and_ends_up_like_a_new_one(released, tmp_path):
    before = rows(released)
    assert (version(released), all(before.values())) == (1, True)
    for path in (released, tmp_path / "new.db"):
        Database(path).close()
    assert (version(released), rows(released)) == (len(STEPS), before)
    assert schema(released) == schema(tmp_path / "new.db")


def test_a_store_that_the_release_left_half_made_is_finished(tmp_path):
    ask(tmp_path / "half.db", STEPS[0][0])
    for name in ("half.db", "new.db"):
        Database(tmp_path / name).close()
    assert schema(tmp_path / "half.db") == schema(tmp_path / "new.db")


def test_a_damaged_record_does_not_stop_a_migration(released):
    ask(released, "UPDATE verdicts SET record = '{', job_id = '7_' || id")
    Database(released).close()
    assert version(released) == len(STEPS)


def test_kill_9_before_any_statement_leaves_a_whole_store_and_the_next_start_migrates_it(released, tmp_path):
    schemas, stepped = {1: schema(released)}, shutil.copy(released, tmp_path / "stepped.db")
    for reached, step in enumerate(STEPS[1:], 2):
        for statement in step:
            ask(stepped, statement)
        schemas[reached] = schema(stepped)
    for number in itertools.count():
        copy = shutil.copy(released, tmp_path / f"{number}.db")
        status = subprocess.run([sys.executable, "-c", KILLED, copy, str(number)], timeout=60).returncode
        if status != -signal.SIGKILL:
            break
        assert schema(copy) == schemas[version(copy)]
        Database(copy).close()
        assert (version(copy), rows(copy)) == (len(STEPS), rows(released))
    assert (status, number > len(STEPS[1])) == (0, True)


def test_a_step_that_fails_leaves_nothing_and_the_earlier_steps_stand(released, add_step):
    before = rows(released)
    add_step("CREATE TABLE added (name)", "DELETE FROM verdicts", "DELETE FROM missing")
    with pytest.raises(UnavailableError, match=r"cannot migrate the verdict store .* missing"):
        Database(released)
    assert (version(released), rows(released)) == (len(STEPS), before)


@pytest.mark.parametrize("name", ["verdicts.db", "new.db"])
def test_of_several_that_open_a_store_at_once_one_takes_each_step(released, add_step, name):
    add_step("INSERT INTO errors VALUES (NULL, 0, 'the step', '')")
    path, together = released.with_name(name), threading.Barrier(8)

    def start(_):
        together.wait()
        Database(path).close()

    with ThreadPoolExecutor(together.parties) as threads:
        list(threads.map(start, range(together.parties)))
    assert ask(path, "SELECT count(*) FROM errors WHERE origin = 'the step'") == [(1,)]


def test_the_suspects_of_a_released_store_become_a_case_for_each_user(released):
    def read(*command):
        return aad(*command, "--store", released, "--format", "json").records

    Database(released).close()
    waiting = Counter(one["user"] for one in read("verdicts", "--verdict", "suspect") if not one["reviewer"])
    assert waiting
    assert {case["user"]: case["jobs"] for case in read("cases")} == waiting


@pytest.mark.parametrize(
    "command", ["verdicts", "verdicts 4 --superseded", "status", "records export user1", "cases", "cases show 1"]
)
def test_reading_does_not_migrate_and_gives_the_same_afterwards(released, command):
    def read():
        return aad(*command.split(), "--store", released, "--format", "json").records

    content, before = released.read_bytes(), read()
    assert (bool(before), released.read_bytes() == content) == (True, True)
    Database(released).close()
    assert read() == before


def test_erasing_migrates_first_so_that_it_reaches_every_table(released):
    erase = "records", "erase", "user1", "--yes", "--keep-comments"
    assert aad(*erase, "--store", released, "--log", released.with_name("log")).status == 0
    assert version(released) == len(STEPS)


def test_a_reader_that_needs_a_later_step_is_told_how_to_migrate(released, add_step):
    add_step("CREATE TABLE added (name)")
    with Database(released, "read") as store, pytest.raises(InputError, match=r"older format.*aad sweep"):
        store.select_all("SELECT * FROM added")


@pytest.mark.parametrize("access", ["read", "write", "create"])
@pytest.mark.parametrize(
    ("statement", "words"),
    [
        (f"PRAGMA user_version = {len(STEPS) + 1}", "upgrade aadhpc"),
        ("CREATE TABLE bookmarks (url)", "another program's database"),
    ],
)
def test_a_newer_or_foreign_database_is_refused_and_left_alone(tmp_path, access, statement, words):
    ask(path := tmp_path / "other.db", statement)
    content = path.read_bytes()
    with pytest.raises(InputError, match=words):
        Database(path, access)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], content)
