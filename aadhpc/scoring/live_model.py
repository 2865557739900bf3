"""The model that the worker uses: putting another in its place, going back, and noticing either."""

import contextlib
import logging
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from aadhpc.core.config import Config
from aadhpc.core.errors import AadError, InputError, listing
from aadhpc.core.files import atomic_folder, beside, give_to_parents_owner, point_link
from aadhpc.scoring.model import MANIFEST, Model, load_model, model_folder

# A model that is being copied into place is damaged only for a moment.
_RETRY_SECONDS = 10

log = logging.getLogger(__name__)


def check_detector(model: Model) -> None:
    """A stored verdict's score is read as the probability of abuse, which a classifier's is not."""
    if not model.settings.is_detector:
        raise InputError(
            f"model {model.id} tells {listing(model.settings.labels)} apart, so its results are no verdicts to "
            "store; use a model trained on normal and abuse"
        )


def goes_in_probe_model(new: Model, config: Config) -> bool:
    """Rather than in `model`, where a site can also have named a model of the probe's counts."""
    with contextlib.suppress(AadError):
        if config.model and load_model(config.model).settings.series.is_probes:
            return False
    return new.settings.series.is_probes


def changed_last(config: Config) -> str | None:
    """Of the places of the live models."""
    places = filter(None, (config.model, config.probe.model))
    return max(places, key=lambda live: Path(live).is_symlink() and Path(live).lstat().st_mtime_ns, default=None)


def put_live(new: Path, live: Path) -> Model:
    """Copy `new` into `<live>.versions`, and make `live` a link to it. What was live becomes `<live>.previous`."""
    model = load_model(new)
    check_detector(model)
    versions = beside(live, "versions")
    with atomic_folder(versions / model.id, MANIFEST) as draft:
        for path in model_folder(new).iterdir():
            if path.is_file():
                shutil.copyfile(path, draft / path.name)
    give_to_parents_owner(versions)
    if live.exists() and not live.is_symlink():
        if not (live / MANIFEST).is_file():
            raise InputError(f"{live} is no model, so it is left as it is; set `model` to another path")
        point_link(beside(live, "previous"), live.rename(versions / f"replaced-{time.time_ns()}"))
    elif live.exists() and live.resolve() != (versions / model.id).resolve():
        point_link(beside(live, "previous"), live.resolve())
    point_link(live, versions / model.id)
    return model


def roll_back(live: Path, starter: Callable[[], Path]) -> Model:
    """Swap the live model and the previous one. Before the first came the starter."""
    previous = beside(live, "previous")
    if not (previous.is_symlink() and live.is_symlink()):
        if not live.exists() or load_model(folder := starter()).id == _id_in(live):
            raise InputError(f"no model came before the one in {live}; choose one with `aad model use`")
        return put_live(folder, live)
    model, current = load_model(previous), live.resolve()
    point_link(live, previous.resolve())
    point_link(previous, current)
    return model


def _id_in(live: Path) -> str | None:
    """A damaged model is the best reason to go back."""
    with contextlib.suppress(InputError):
        return load_model(live).id
    return None


class LiveModel:
    """Follows the model in a folder. One that is damaged, or that `check` refuses, is passed over."""

    def __init__(self, folder: str | Path | None, check: Callable[[Model], None]) -> None:
        self._folder, self._check = model_folder(folder), check
        self._seen = self._signature()
        self._refused: tuple[object, float] = None, 0
        self._model = load_model(self._folder)
        check_detector(self._model)

    def current(self) -> Model:
        signature, (refused, retry_at) = self._signature(), self._refused
        if signature == self._seen or (signature == refused and time.monotonic() < retry_at):
            return self._model
        try:
            model = load_model(self._folder.resolve())
            check_detector(model)
            self._check(model)
        except AadError as error:
            if signature != refused:
                log.error("keeping model %s: %s", self._model.id, error)
            self._refused = signature, time.monotonic() + _RETRY_SECONDS
        else:
            if model.id != self._model.id:
                log.info("now scoring with model %s, in place of %s", model.id, self._model.id)
            self._seen, self._model = signature, model
        return self._model

    def _signature(self) -> object:
        try:
            status = (self._folder / MANIFEST).stat()
        except OSError as error:
            return error.errno
        return status.st_ino, status.st_mtime_ns, status.st_size
