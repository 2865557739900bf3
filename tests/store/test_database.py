"""Whose the store's files are, and who can use them."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.store.database import Database
from aadhpc.store.journal import Journal
from aadhpc.store.search import Search
from aadhpc.store.snapshot import Snapshot

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="acting as other users takes root")

SERVICE, REVIEWER = 1234, 1235


@contextmanager
def acting_as(uid):
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)


@pytest.fixture
def store(released):
    """The service's, not yet migrated, and readable by all. Other users cannot get into pytest's folders."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(shutil.copy(released, folder))
        for each, mode in ((path.parent, 0o755), (path, 0o644)):
            each.chmod(mode)
            os.chown(each, SERVICE, SERVICE)
        yield path


def owners(folder):
    return {path.stat().st_uid for path in folder.iterdir()}


def test_a_store_that_root_makes_belongs_to_the_owner_of_its_folder(tmp_path):
    os.chown(tmp_path, SERVICE, SERVICE)
    with Database(tmp_path / "verdicts.db"):
        assert owners(tmp_path) == {SERVICE}


@pytest.mark.parametrize("access", ["read", "write"])
def test_the_service_can_write_while_root_has_the_store_open(store, access):
    with Database(store, access) as of_root:
        assert owners(store.parent) == {SERVICE}
        with acting_as(SERVICE), Database(store) as of_service, of_service.exclusive():
            Journal(of_service).set_mark("worker", "is back")
        assert Journal(of_root).mark("worker").note == "is back"


@pytest.mark.parametrize("folder_mode", [0o755, 0o777])
def test_a_user_who_may_only_read_gets_the_verdicts_and_leaves_no_file(store, released, folder_mode):
    store.parent.chmod(folder_mode)
    with Database(released, "read") as original:
        expected = Snapshot(original, Search()).verdicts
    with acting_as(REVIEWER):
        with Database(store, "read") as opened:
            assert Snapshot(opened, Search()).verdicts == expected != {}
        with pytest.raises(InputError, match="run as its owner"):
            Database(store, "write")
    assert list(store.parent.iterdir()) == [store]


def test_such_a_user_is_told_if_the_service_changes_the_store_meanwhile(store):
    os.utime(store, (0, 0))
    with acting_as(REVIEWER):
        opened = Database(store, "read")
    with opened:
        Database(store).close()
        with pytest.raises(UnavailableError, match="changed while it was being read"):
            Journal(opened).mark("worker")


def test_such_a_user_sees_what_a_running_service_has_just_written(store):
    with Database(store) as of_service:
        Journal(of_service).set_mark("worker", "just now")
        with acting_as(REVIEWER), Database(store, "read") as opened:
            assert Journal(opened).mark("worker").note == "just now"
