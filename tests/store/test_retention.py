import pytest

from aadhpc.core.config import VerdictsConfig
from aadhpc.core.errors import AadError
from aadhpc.store.retention import erase_user, export_user
from aadhpc.store.verdicts import VerdictStore


def test_an_erasure_that_cannot_be_marked_fails_rather_than_let_the_sweep_bring_the_verdicts_back(released):
    config = VerdictsConfig(log=str(released.with_name("log")))
    with VerdictStore(released) as store:
        before = list(export_user(store, "user1"))
        with store.transaction() as connection:
            connection.execute("DROP TABLE marks")
        with pytest.raises(AadError, match="no such table"):
            erase_user(store, None, config, "user1")
        assert list(export_user(store, "user1")) == before != []
