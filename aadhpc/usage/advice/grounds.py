"""Where one piece of advice gets its jobs and its model: from what the nightly run prepared, as far as that serves."""

import logging
import math
from pathlib import Path

from aadhpc.core.config import Config
from aadhpc.core.errors import InputError
from aadhpc.core.history import History
from aadhpc.core.times import DAY, HOUR
from aadhpc.jobs.history.recent import caught_up
from aadhpc.jobs.sources import is_live
from aadhpc.usage.advice import prepared
from aadhpc.usage.advice.prepared import PreparedModel

_STALE = 2 * DAY
# Records can reach slurmdbd a little late.
_OVERLAP = HOUR

log = logging.getLogger(__name__)


def prepared_model(config: Config, now: float) -> PreparedModel | None:
    """None if the site prepares none, or none that serves; the latter is said."""
    if not config.advice.folder:
        return None
    slow = "so this advice learns a model of its own, which is slow"
    try:
        model = prepared.read_model(Path(config.advice.folder))
    except FileNotFoundError:
        log.warning(
            "no model has been prepared in %s, %s; `aad advise --prepare` does that", config.advice.folder, slow
        )
        return None
    except (OSError, InputError) as error:
        log.warning("%s, %s", _in_words(error), slow)
        return None
    if model.source != prepared.source_of(config):
        log.info("the prepared model is of %s, %s", model.source, slow)
        return None
    if staleness := staleness_of(model, now):
        log.warning("%s; ask your administrator whether `aad advise --prepare` still runs each night", staleness)
    return model


def staleness_of(model: PreparedModel, now: float) -> str | None:
    age = now - model.made_at
    return f"the model was prepared {math.floor(age / DAY)} days ago" if age > _STALE else None


def prepared_history(config: Config, user: str, now: float) -> History | None:
    """With accounting, the user's own jobs are brought up to date. None if the jobs are private, or do not serve."""
    try:
        stamp, history = prepared.read_jobs(Path(config.advice.folder or ""))
    except PermissionError:
        return None
    except (OSError, InputError) as error:
        log.warning("%s, so the jobs are read from their source", _in_words(error))
        return None
    if stamp.source != prepared.source_of(config):
        return None
    if is_live(config.jobs.location or "sacct"):
        return caught_up(config, history, stamp.made_at - _OVERLAP, now, [user])
    return history


def _in_words(error: Exception) -> str:
    return f"{error.filename} cannot be read ({error.strerror})" if isinstance(error, OSError) else str(error)
