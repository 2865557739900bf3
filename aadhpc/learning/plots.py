"""What the commands that draw with Matplotlib share. Importing this does not import Matplotlib."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from aadhpc.core.errors import missing_extra

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def require_matplotlib(flag: str) -> None:
    """To be called before the long work."""
    try:
        import matplotlib  # noqa: F401
    except ModuleNotFoundError as error:
        raise missing_extra(flag, "report", error) from error


def save_png(figure: "Figure", path: Path) -> None:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name's odd letter is drawn as a box
        figure.savefig(path, format="png", dpi=110)
