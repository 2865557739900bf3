"""The choices that make a network."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """The TCN's own settings are those of section 8.2 of Berti's thesis, except where noted."""

    filters: int = 8
    kernel_size: int = 4
    dropout: float = 0.3
    head_units: int = 32
    learning_rate: float = 5e-3
    weight_decay: float = 0.05
    label_smoothing: float = 0.01
    batch_size: int = 64
    batches: int = 600
    longest_window: int = 256
    gain_spread: float = 0.6
    swap_chance: float = 0.25

    def dilations(self, window: int) -> list[int]:
        """The thesis doubles them up to 1024. Those that reach back past the window would see only padding."""
        return [1 << power for power in range(11) if power == 0 or (self.kernel_size - 1) << power < window]
