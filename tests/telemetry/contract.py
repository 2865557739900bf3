"""What every source must do. A source's tests subclass a contract, with a `source` fixture that holds RECORDING.

The recording is generated. It has the shape of Slurm's profiles, which is the narrowest that any source can hold.
"""

import numpy as np
import pytest

from aadhpc.core.errors import InputError
from aadhpc.core.metrics import Metric, SeriesSpec
from aadhpc.testbed.samples import T0, MemorySource, make_job, stream
from tests.support import whole_series

_SECONDS = np.arange(-20, 140, 2)
_WITH_GAP = _SECONDS[(_SECONDS < 40) | (_SECONDS >= 80)]


def _task(node, task, seconds, level):
    tags = {"step": "0", "task": task}
    return [
        (node, stream("RSS", seconds, level * 1000 + seconds % 14, **tags)),
        (node, stream("CPUTime", seconds, level / 4 + seconds % 6 / 8, **tags)),
        (node, stream("Pages", seconds, (seconds + 20) * level, **tags)),
    ]


RECORDING = _task("c1", "0", _SECONDS, 1) + _task("c1", "1", _SECONDS, 2) + _task("c10", "2", _WITH_GAP, 3)
JOB = make_job(120, ["c1", "c10"], job_id="7", user="ada")


def _metrics(task):
    return (
        Metric("RSS", reduce="sum"),
        Metric("CPUTime", "delta", reduce="sum"),
        Metric("Pages", "counter", split={task: (0, 1)}),
    )


METRICS = _metrics("task")


def _points(streams, task="task"):
    return sorted(
        (one.metric, one.tags[task], time, value)
        for one in streams
        for time, value in zip(one.times.tolist(), one.values.tolist(), strict=True)
    )


def _recorded(metric, first, stop):
    return sorted(
        (node, one.tags["step"], one.tags["task"], time, value)
        for node, one in RECORDING
        for time, value in zip(one.times.tolist(), one.values.tolist(), strict=True)
        if one.metric == metric and T0 + first <= time < T0 + stop
    )


class SourceContract:
    # The tags under which the source holds the recording's two.
    step, task = "step", "task"

    def test_lists_its_metrics(self, source):
        assert {"RSS", "CPUTime", "Pages"} <= set(source.metric_names())

    def test_a_misspelt_metric_gets_a_suggestion(self, source):
        with pytest.raises(InputError, match="Did you mean 'CPUTime'"):
            source.check_metrics([Metric("RSS"), Metric("CPUTim")])

    def test_reads_exactly_the_points_of_one_node(self, source):
        expected = MemorySource(RECORDING).read(JOB, "c1", METRICS, T0, T0 + 120)
        assert _points(source.read(JOB, "c1", _metrics(self.task), T0, T0 + 120), self.task) == _points(expected)

    def test_a_range_includes_its_start_and_not_its_end(self, source):
        (one,) = source.read(JOB, "c10", [Metric("RSS")], T0 + 10, T0 + 16)
        assert (one.times - T0).tolist() == [10, 12, 14]

    def test_streams_with_different_tags_stay_apart(self, source):
        streams = list(source.read(JOB, "c1", [Metric("RSS")], T0, T0 + 120))
        assert sorted(one.tags[self.task] for one in streams) == ["0", "1"]
        assert all((np.diff(one.times) == 2).all() for one in streams)

    def test_tag_filters(self, source):
        (one,) = source.read(JOB, "c1", [Metric("RSS", tags={self.task: 1})], T0, T0 + 120)
        assert one.tags[self.task] == "1"
        assert not list(source.read(JOB, "c1", [Metric("RSS", tags={self.task: "9"})], T0, T0 + 120))

    def test_nothing_for_an_unknown_node_or_a_quiet_time(self, source):
        assert not list(source.read(JOB, "c2", _metrics(self.task), T0, T0 + 120))
        assert not list(source.read(JOB, "c10", _metrics(self.task), T0 + 40, T0 + 80))

    @pytest.mark.parametrize("step", [1, 2, 5])
    @pytest.mark.parametrize("node", ["c1", "c10"])
    def test_gives_the_same_series_as_any_other_source(self, source, node, step):
        series = whole_series(source, JOB, node, SeriesSpec(_metrics(self.task), step))
        np.testing.assert_allclose(series, whole_series(MemorySource(RECORDING), JOB, node, SeriesSpec(METRICS, step)))
        assert np.isnan(series[:, 0]).any() == (node == "c10")

    def test_telemetry_has_arrived_only_once_it_reaches_the_jobs_end(self, source):
        spec = SeriesSpec(METRICS[:2], 2)
        assert source.has_arrived(JOB, spec)
        assert not source.has_arrived(make_job(120, ["c1"], T0 + 100, job_id="8", user="ada"), spec)


class StoreContract(SourceContract):
    def _scanned(self, parts):
        return sorted(
            (part.node, part.tags[self.step], part.tags[self.task], time / 1e6, value)
            for part in parts
            for time, value in zip(part.times.tolist(), part.values.tolist(), strict=True)
        )

    def test_a_scan_gives_every_point_once_with_its_tags(self, source):
        parts = [part for first in (0, 50) for part in source.scan(Metric("RSS"), T0 + first, T0 + first + 50)]
        assert self._scanned(parts) == _recorded("RSS", 0, 100)

    def test_a_scan_can_be_of_one_node_or_of_some_tags(self, source):
        of_c1 = [point for point in _recorded("Pages", 0, 60) if point[0] == "c1"]
        assert {"c1", "c10"} <= set(source.nodes_with(Metric("Pages"), T0, T0 + 60))
        assert self._scanned(source.scan(Metric("Pages"), T0, T0 + 60, "c1")) == of_c1
        assert self._scanned(source.scan(Metric("Pages", tags={self.task: (0, 1)}), T0, T0 + 60)) == of_c1
        assert not list(source.scan(Metric("Pages"), T0 + 40, T0 + 80, "c10"))
