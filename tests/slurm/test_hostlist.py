import pytest
from hypothesis import given
from hypothesis import strategies as st

from aadhpc.slurm.hostlist import expand_hosts, fold_hosts


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ("n[08-10,15],gpu3", ("n08", "n09", "n10", "n15", "gpu3")),
        ("r[1-2]c[1-2]", ("r1c1", "r1c2", "r2c1", "r2c2")),
        ("n1 n2;n1", ("n1", "n2")),
        ("['n1', 'n2']", ("n1", "n2")),
        ("None assigned", ()),
    ],
)
def test_expanding(text, nodes):
    assert expand_hosts(text) == nodes


@pytest.mark.parametrize("text", ["n[1-", "n[5-1]", "@all", "n*", "../n1", "n[1-99999]c[1-99999]"])
def test_refusing(text):
    with pytest.raises(ValueError, match="host list"):
        expand_hosts(text)


@given(st.sets(st.from_regex(r"(n|gpu-|r1_c)[0-9]{3}", fullmatch=True), min_size=1, max_size=20))
def test_folding_and_expanding_lose_nothing(nodes):
    assert set(expand_hosts(fold_hosts(tuple(nodes)))) == nodes
