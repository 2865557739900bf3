import pytest

from aadhpc.signatures.scanner import Signatures


@pytest.fixture(scope="session")
def signatures():
    return Signatures()
