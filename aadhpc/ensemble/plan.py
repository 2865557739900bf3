"""The choices that make an ensemble."""

from dataclasses import dataclass
from importlib.util import find_spec

from aadhpc.core.errors import missing_extra

# In the order in which the paper adds them: four, then six, then eight.
METHODS = ("lr", "mlp", "knn", "extra-trees", "lda", "qda", "envelope", "lightgbm")
BAG_SECONDS = 3600


@dataclass(frozen=True)
class Plan:
    """`target` is the validation accuracy at which the iterations stop."""

    methods: tuple[str, ...] = METHODS
    bags: int = 5
    iterations: int = 4
    target: float = 1.0
    most_features: int = 200
    asynchronous: bool = False
    seed: int = 0


def require_libraries() -> None:
    """Without importing them, which takes seconds and is the workers' business."""
    for module in ("sklearn", "scipy", "lightgbm", "threadpoolctl"):
        if not find_spec(module):
            raise missing_extra("training an ensemble", "ensemble", ModuleNotFoundError(name=module))
