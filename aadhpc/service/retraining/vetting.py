"""Why a model should not go live at this site, if there is a reason."""

import contextlib
import logging
import os
import random
import time
from pathlib import Path
from typing import NamedTuple

from aadhpc.core.config import Config
from aadhpc.core.errors import AadError, InputError
from aadhpc.core.times import DAY
from aadhpc.jobs.outside import is_outside
from aadhpc.scoring.model import DETECTOR_LABELS, Model, load_model, model_folder
from aadhpc.scoring.neighbours import NO_NEIGHBOURS
from aadhpc.scoring.pair import Pair
from aadhpc.scoring.reference import load_reference
from aadhpc.service.retraining.places import Place
from aadhpc.site import Site
from aadhpc.store.verdicts import VerdictStore
from aadhpc.training.fitness import Rescored, fault_beside, fault_by_cards, fault_in_test

# Of each label, from each place that knows of some jobs.
_MOST_JOBS = 100
_RECENT_DAYS, _RECENT_VERDICTS = 7, 5000

log = logging.getLogger(__name__)


class _Known(NamedTuple):
    job_id: str
    label: str
    is_judged: bool = False


def fault_at(config: Config, place: Place, new: Path) -> str | None:
    """By the model's own test, and by scoring jobs whose labels are known with both it and the live model."""
    site, model = Site(config), load_model(new)
    if fault := fault_in_test(model):
        return fault
    if not (folder := place.live_folder(site)) or (live := load_model(folder)).id == model.id:
        return None
    try:
        pairs = [Pair(place.source(site), one, may_be_empty=True) for one in (live, model)]
        pairs[0].check()
        if fault := _lacks_metrics(pairs[1]):
            return fault
        rescored = _rescore(site, _known_runs(config, {new: model, folder: live}), *pairs)
    except AadError as error:
        log.warning("model %s was not compared with the live one on any job: %s", model.id, error)
        return fault_by_cards(model, live)
    log.info("model %s was compared with model %s on %d jobs", model.id, live.id, len(rescored))
    has_abuse = any(job.label == "abuse" for job in rescored)
    return fault_beside(rescored) or (None if has_abuse else fault_by_cards(model, live))


def _lacks_metrics(pair: Pair) -> str | None:
    try:
        pair.source.check_metrics(() if pair.model.settings.series.is_probes else pair.model.settings.series.metrics)
    except InputError as error:
        return f"it could score no job, because {str(error).rstrip('.')}"
    return None


def _known_runs(config: Config, models: dict[Path, Model]) -> dict[str, _Known]:
    """By key. Recent jobs pass as normal, unless a model was trained on them as abuse or a person says otherwise."""
    recent, judged, trained = dict[str, _Known](), dict[str, _Known](), dict[str, _Known]()
    if os.access(config.verdicts.store, os.R_OK):
        with VerdictStore.of(config.verdicts, "read") as store:
            for stored in store.recent(time.time() - _RECENT_DAYS * DAY, _RECENT_VERDICTS):
                if stored.record["verdict"] in ("normal", "unsure") and stored.record["reason"] != "allowed":
                    recent[stored.run] = _Known(stored.record["raw_id"], "normal")
            judged = {one.run: _Known(one.record["raw_id"], one.record["label"], True) for one in store.judged()}
    for folder, model in models.items():
        with contextlib.suppress(InputError):  # scoring does without that file
            jobs = load_reference(model_folder(folder), model).jobs
            trained |= _some({job.run: _Known(job.job_id, job.label) for job in jobs})
    # The newest judgements, whose telemetry is likeliest to be there still.
    return _some(recent) | trained | dict(list(judged.items())[-2 * _MOST_JOBS :])


def _some(runs: dict[str, _Known]) -> dict[str, _Known]:
    shuffled = random.Random(0).sample(list(runs.items()), len(runs))
    of_labels = ([run for run in shuffled if run[1].label == label] for label in DETECTOR_LABELS)
    return dict(run for of_label in of_labels for run in of_label[:_MOST_JOBS])


def _rescore(site: Site, known: dict[str, _Known], old: Pair, new: Pair) -> list[Rescored]:
    """Without the jobs whose telemetry neither model can read any more."""
    job_ids = sorted({one.job_id for one in known.values() if not is_outside(one.job_id)})
    known = {_without_cluster(key): one for key, one in known.items()}
    rescored = []
    for run in site.job_records().runs_of(job_ids):
        if run.finished and (one := known.get(_without_cluster(run.key))):
            before, after = (pair.score(run, NO_NEIGHBOURS).verdict for pair in (old, new))
            if {before, after} != {"unscored"}:
                rescored.append(Rescored(one.label, before, after, one.is_judged))
    return rescored


def _without_cluster(key: str) -> str:
    """A file or a table of job records may not name it."""
    return key.partition("/")[2]
