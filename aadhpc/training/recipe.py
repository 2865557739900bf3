"""The choices that make a model."""

from dataclasses import dataclass
from typing import Literal

RecipeName = Literal["default", "thesis", "forest", "uc2b"]


@dataclass(frozen=True)
class Recipe:
    """The defaults are for a small detector, with the TCN of section 8.2 of Berti's thesis.

    Without a number of `batches`, training takes the thesis's 40 epochs.
    """

    name: RecipeName = "default"
    filters: int = 8
    kernel_size: int = 4
    dropout: float = 0.3
    head_units: int = 32
    learning_rate: float = 5e-3
    weight_decay: float = 0.05
    label_smoothing: float = 0.01
    batch_size: int = 64
    batches: int | None = 600
    longest_window: int = 256
    gain_spread: float = 0.6
    swap_chance: float = 0
    tempo_spread: float = 0
    noise_chance: float = 0.7
    balanced: bool = True
    discount_repeats: bool = True
    coarsest_step: float | None = None
    # For the starters, whose dataset is already for each allocated core.
    by_shape: bool = False

    @property
    def is_network(self) -> bool:
        return self.name in ("default", "thesis")

    def dilations(self, window: int) -> list[int]:
        """The thesis doubles them up to 1024. Those that reach back past the window would see only padding."""
        powers = range(11)
        if self.name != "thesis":
            powers = range(sum((self.kernel_size - 1) << power < window for power in powers) or 1)
        return [1 << power for power in powers]


# Many labels take a larger network. The wide gains carry it over to nodes of another size.
_CLASSIFIER = Recipe(
    filters=48,
    dropout=0.1,
    head_units=128,
    learning_rate=3e-3,
    label_smoothing=0.05,
    batches=2000,
    longest_window=48,
    gain_spread=0.9,
    swap_chance=0.15,
    tempo_spread=0.25,
    noise_chance=0,
)
# Small and heavily decayed: a closer fit learns the programs rather than their kinds of code, and does worse on others.
_OF_THE_PROBE = Recipe(
    filters=4, kernel_size=3, head_units=16, weight_decay=10, label_smoothing=0.02, batch_size=128, batches=400
)
_EIGHT_HOURS_AT_5_SECONDS = 5760


def recipe_for(name: RecipeName, *, is_detector: bool, is_probes: bool = False) -> Recipe:
    if name == "thesis":
        return Recipe(
            name,
            learning_rate=1e-3,
            weight_decay=0,
            label_smoothing=0,
            batch_size=1,
            batches=None,
            longest_window=_EIGHT_HOURS_AT_5_SECONDS,
        )
    if name in ("forest", "uc2b"):
        return Recipe(name)
    if is_probes:
        return _OF_THE_PROBE
    return Recipe() if is_detector else _CLASSIFIER
