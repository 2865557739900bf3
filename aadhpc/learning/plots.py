"""What the commands that draw with Matplotlib share. Importing this does not import Matplotlib."""

import io
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from aadhpc.core.errors import InputError, require_extra
from aadhpc.core.files import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = (".png", ".svg", ".pdf")


def can_plot() -> bool:
    return find_spec("matplotlib") is not None


def require_matplotlib(flag: str) -> None:
    """To be called before the long work."""
    require_extra(flag, "report", "matplotlib")


def check_plottable(path: Path) -> None:
    """To be called before the long work."""
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"cannot tell the format of the plot {path}; end its name with {', '.join(_FORMATS)}")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"cannot write the plot {path}; name a file in a folder that exists")
    require_matplotlib("--plot")


def write_figure(figure: "Figure", path: Path, dpi: int = 110) -> None:
    """In the format that the name ends with."""
    picture = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name's odd letter is drawn as a box
        figure.savefig(picture, format=path.suffix[1:].lower(), dpi=dpi)
    write_atomically(path, picture.getvalue())


def save_png(figure: "Figure", path: Path) -> None:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    write_figure(figure, path)
