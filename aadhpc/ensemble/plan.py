"""The choices that make an ensemble."""

from dataclasses import dataclass

from aadhpc.core.errors import require_extra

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
    require_extra("training an ensemble", "ensemble", "sklearn", "scipy", "lightgbm", "threadpoolctl")
