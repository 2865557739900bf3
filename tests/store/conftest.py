import shutil

import pytest

from aadhpc.testbed.checkout import CHECKOUT
from tests.store.used import UsedSite


@pytest.fixture
def released(tmp_path):
    """A copy of the store that release 2dc7584 wrote. It has version 1, and rows in every table."""
    return shutil.copy(CHECKOUT / "tests/compat/release-2dc7584/site/verdicts.db", tmp_path / "verdicts.db")


@pytest.fixture
def site(tmp_path):
    return UsedSite(tmp_path).use()
