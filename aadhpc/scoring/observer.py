"""Looking on while a job is judged, so that explaining it takes no second reading and no second scoring."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from aadhpc.core.series import Floats, Series
from aadhpc.learning.windows import Windows
from aadhpc.scoring.coverage import Coverage
from aadhpc.scoring.model import Model


class Observer:
    """Is told of the model, and then of one node after another. This one takes no notice."""

    def begin(self, model: Model) -> None:
        """`model` is on the grid of the series that follow."""

    def series(self, pieces: Iterable[Series]) -> Iterator[Series]:
        """A node's series passes through here on its way to be cut."""
        return iter(pieces)

    def windows(self, windows: Windows, logits: Floats, can_accuse: NDArray[np.bool_]) -> None:
        """The node's next windows, in order of time. `logits` is windows × labels."""

    def end_node(self, coverage: Coverage, *, counts: bool, rank: float | None = None) -> None:
        """A node `counts` if its windows have a part in the score.

        The node of the highest `rank` drove the score. By default, that is the one with the highest window.
        """


NO_OBSERVER = Observer()
