"""What a site's further models add to a verdict: a second opinion, and the health of the job's nodes."""

import functools
import logging
import time

from aadhpc.core.config import Config
from aadhpc.core.errors import AadError, UnavailableError, first_line
from aadhpc.core.verdict import Verdict
from aadhpc.diagnosis.job_health import with_node_health
from aadhpc.diagnosis.model import DiagnosisModel, load_diagnosis_model
from aadhpc.scoring.live_model import LiveModel
from aadhpc.scoring.model import Model
from aadhpc.scoring.neighbours import Neighbours
from aadhpc.scoring.scorer import check_source, score_job
from aadhpc.scoring.second_opinion import check_pair, with_opinion
from aadhpc.telemetry.source import Source
from aadhpc.telemetry.sources import open_source

# After a failure, later jobs go undiagnosed for this long, so that each does not wait out the time limit.
_PAUSE_SECONDS = 60

log = logging.getLogger(__name__)


def diagnosis_source(config: Config, source: Source) -> Source:
    own = config.diagnosis.source
    return open_source(own.location, config.timezone, own) if own.location else source


class Annotator:
    """A further model that fails costs no job its verdict: the verdict says what it lacks."""

    def __init__(self, config: Config, source: Source) -> None:
        self._config, self._source = config, source
        self._paused_until, self._outage = 0.0, ""
        self._checked: tuple[str, str] | None = None

    def check(self, model: Model) -> None:
        """Raise what is wrong with the further models, for a command whose user can mend it at once."""
        if self._config.second_model:
            self._partner_of(model)
        if self._config.diagnosis.model:
            _ = self._diagnosis

    def annotate(self, verdict: Verdict, model: Model, neighbours: Neighbours) -> Verdict:
        """`verdict` is what `model` made of the job's telemetry."""
        if self._config.second_model and verdict.score is not None:
            verdict = self._with_opinion(verdict, model, neighbours)
        return self._with_health(verdict) if self._config.diagnosis.model else verdict

    def _with_opinion(self, verdict: Verdict, model: Model, neighbours: Neighbours) -> Verdict:
        try:
            return with_opinion(verdict, score_job(verdict.job, self._source, self._partner_of(model), neighbours))
        except UnavailableError:
            raise  # the first model's source too: the job is tried again
        except Exception as error:  # noqa: BLE001 - the first verdict stands
            _note(f"the second model failed on job {verdict.job.job_id}", error)
            return verdict.remarking(f"there is no second opinion: {first_line(error)}")

    def _with_health(self, verdict: Verdict) -> Verdict:
        failure = self._outage
        if time.monotonic() >= self._paused_until:
            try:
                return with_node_health(verdict, self._node_source, self._diagnosis, self._config.diagnosis.seconds)
            except Exception as error:  # noqa: BLE001 - the verdict stands
                _note(f"the nodes of job {verdict.job.job_id} were not diagnosed", error)
                failure = first_line(error)
                if isinstance(error, UnavailableError):
                    self._paused_until, self._outage = time.monotonic() + _PAUSE_SECONDS, failure
        return verdict.remarking(f"its nodes were not diagnosed: {failure}")

    def _partner_of(self, model: Model) -> Model:
        second = self._second.current()
        if self._checked != (model.id, second.id):
            check_source(self._source, second)
            check_pair(model, second, self._source)
            self._checked = model.id, second.id
        return second

    @functools.cached_property
    def _second(self) -> LiveModel:
        return LiveModel(self._config.second_model, functools.partial(check_source, self._source))

    @functools.cached_property
    def _diagnosis(self) -> DiagnosisModel:
        return load_diagnosis_model(self._config.diagnosis.model or "")

    @functools.cached_property
    def _node_source(self) -> Source:
        source = diagnosis_source(self._config, self._source)
        self._diagnosis.check_source(source)
        return source


def _note(what: str, error: Exception) -> None:
    log.warning("%s: %s", what, error, exc_info=None if isinstance(error, AadError | OSError) else error)
