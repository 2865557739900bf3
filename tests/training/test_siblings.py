import numpy as np
import pytest

from aadhpc.core.metrics import Metric
from aadhpc.training.metrics.survey import family_names, merge_siblings


@pytest.mark.parametrize(
    ("pattern", "numbers", "merged"),
    [
        ("CPU_Core_Temp_*", range(1, 25), True),
        ("DIMM*_Temp", range(1, 33), True),
        ("Mem_Buf_Temp_*", range(1, 9), True),
        ("per_core_user*", range(20), True),
        ("P0_core*_temp", range(12), True),
        ("Fan_*", range(1, 5), False),
        ("latency_p*", (50, 75, 90, 95, 99), False),
    ],
)
def test_families(pattern, numbers, merged):
    names = [pattern.replace("*", str(number)) for number in numbers]
    assert family_names([*names, "power"]) == {name: pattern if merged else name for name in names} | {"power": "power"}


def test_numbered_channels_are_averaged_and_named_ones_are_not():
    metric = Metric("UTIL_P0", split={"cmp": ("CORE", "PROC"), "occ": (1, 2)})
    core, processor = merge_siblings([metric], {"UTIL_P0": "UTIL_P0"})
    assert (core.name, processor.name) == ("UTIL_P0{cmp=CORE}", "UTIL_P0{cmp=PROC}")
    series = np.array([[1, 3, 10, 30], [np.nan, 5, np.nan, np.nan]])
    np.testing.assert_array_equal([core.values(series), processor.values(series)], [[2, 5], [20, np.nan]])
