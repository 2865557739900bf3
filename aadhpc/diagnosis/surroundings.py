"""What else is known about a run: the job's other nodes, the node's other jobs, and what the probe saw."""

import dataclasses
import logging
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from aadhpc.core.errors import first_line
from aadhpc.core.job import Job
from aadhpc.core.metrics import SeriesSpec
from aadhpc.core.series import Floats
from aadhpc.learning.features import OF_NODES
from aadhpc.probe.outsiders import Survey, read_surveys
from aadhpc.scoring.neighbours import NO_NEIGHBOURS, Neighbours
from aadhpc.telemetry.assembly import assemble
from aadhpc.telemetry.source import Source

_PEERS, _WINDOWS_KEPT = 3, 256
# Read beyond a window, so that its first and last steps have samples on both sides.
_MARGIN_STEPS = 12

log = logging.getLogger(__name__)


class Surroundings:
    """Of one job. Its other nodes are read from `source` only when they are asked about."""

    def __init__(
        self,
        job: Job,
        spec: SeriesSpec,
        source: Source | None = None,
        neighbours: Neighbours = NO_NEIGHBOURS,
        identities: Path | None = None,
    ) -> None:
        self._job, self._spec, self._source = job, spec, source
        self._neighbours, self._identities = neighbours, identities
        self._read = lru_cache(_WINDOWS_KEPT)(self._window)

    def peers(self, node: str, end: float, steps: int) -> Floats:
        """The window that ends then, on up to three of the other nodes. The job's first node is always among them."""
        others = [other for other in self._job.nodes if other != node] if self._source else []
        chosen = dict.fromkeys(others[len(others) * number // _PEERS] for number in range(_PEERS)) if others else ()
        return np.array([self._read(other, end, steps) for other in chosen])

    def is_first(self, node: str) -> bool:
        return self._job.nodes[:1] == (node,)

    def _window(self, node: str, end: float, steps: int) -> Floats:
        assert self._source
        margin = _MARGIN_STEPS * self._spec.step
        stretch = dataclasses.replace(self._job, start=end - steps * self._spec.step - margin, end=end + margin)
        rows = np.concatenate([piece.values for piece in assemble(self._source, stretch, node, self._spec)])
        return OF_NODES.rounded(rows[_MARGIN_STEPS : _MARGIN_STEPS + steps].T)

    def comings_and_goings(self, node: str) -> Sequence[float]:
        """When other jobs began or ended on the node."""
        # Under another id, because here the other tasks of its array count too.
        runs = self._neighbours.of(dataclasses.replace(self._job, job_id="-"), node).runs
        return sorted(moment for run in runs if run.key != self._job.key for moment in (run.start, run.end) if moment)

    def surveys(self, node: str, start: float, end: float) -> Sequence[Survey]:
        try:
            return read_surveys(self._identities, node, start, end) if self._identities else ()
        except OSError as error:
            _complain(self._identities, error.strerror or first_line(error))
            return ()


@lru_cache(8)
def _complain(folder: Path, why: str) -> None:
    log.warning("no culprit can be named, because %s cannot be read: %s", folder, why)
