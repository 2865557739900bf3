import os

import pytest

from aadhpc.store.database import Database


@pytest.mark.skipif(os.geteuid() != 0, reason="giving a file away takes root")
def test_a_store_that_root_makes_belongs_to_the_owner_of_its_folder(tmp_path):
    os.chown(tmp_path, 1234, 1234)
    Database(tmp_path / "verdicts.db").close()
    assert {path.stat().st_uid for path in tmp_path.iterdir()} == {1234}
