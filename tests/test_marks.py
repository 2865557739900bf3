"""The marks by which `make test-quick` leaves tests out."""

import pytest

from aadhpc.testbed.servers.prometheus import start_prometheus


def test_starting_a_server_without_the_mark_fails(tmp_path):
    with pytest.raises(pytest.fail.Exception, match="mark it `server`"), start_prometheus(tmp_path):
        pass


def test_importing_tensorflow_without_the_mark_fails():
    with pytest.raises(pytest.fail.Exception, match="mark it `tensorflow`"):
        import aadhpc.training.network  # noqa: F401


@pytest.fixture
def cassandra():
    """Stands in for the real one, since only its name matters."""


@pytest.fixture
def table(cassandra):
    pass


def test_a_servers_fixture_gives_the_mark_even_through_another(table, request):
    assert request.node.get_closest_marker("server")
