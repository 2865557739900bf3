"""Sampling sstat, because the profile of a step cannot be read before the step ends."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Sequence

from aadhpc.core.config import Config
from aadhpc.core.errors import AadError, InputError
from aadhpc.core.job import Job
from aadhpc.scoring.model import Model
from aadhpc.service.watch.feeds import Fetched, latest_stretch, stretch_seconds
from aadhpc.service.watch.sstat_samples import SstatSamples
from aadhpc.slurm.sstat import Reading, read_steps

# Few enough that the time of each reading is known well, and that a dead node delays few others.
_JOBS_A_CALL = 20

log = logging.getLogger(__name__)


class SstatFeed:
    """Samples in a thread, at the model's step nearest to the period. With `once`, it samples when it is asked."""

    def __init__(self, config: Config, *, once: bool) -> None:
        self._slurm, self._config, self._once = config.slurm, config.watch, once
        self._lock = threading.Lock()
        self._readings: deque[Reading] = deque()
        self._jobs: Sequence[Job] = ()
        self._sampled_since: dict[str, float] = {}
        self._step = self._reach = 0.0
        self._error: AadError | None = None
        self._thread: threading.Thread | None = None

    def fetch(self, jobs: Sequence[Job], model: Model, now: float) -> Fetched:
        config, rate = self._config, self._config.sstat_jobs_a_second
        model = model.at_step(min(math.ceil(len(jobs) / rate), config.period) if self._once else config.period)
        step, most = model.settings.series.step, max(int(rate * model.settings.series.step), 1)
        known = (job for job in jobs if job.raw_id.isascii() and job.raw_id.isdigit())
        chosen = sorted(known, key=lambda job: (job.start, job.raw_id))[:most]
        since = {job.key: self._sampled_since.get(job.key, now) for job in chosen}
        with self._lock:
            self._jobs, self._sampled_since = chosen, since
            self._step, self._reach = step, stretch_seconds(model, config) + 2 * step
        if not self._once:
            self._keep_sampling()
        elif chosen:
            log.info("sampling sstat for %g s", model.settings.window * step)
            self._sample(model.settings.window + 1)
        with self._lock:
            readings, error, self._error = list(self._readings), self._error, None
        if isinstance(error, InputError) or (error and not readings):
            raise error
        if error:
            log.warning("some samples are missing: %s", error)
        until = time.time() - step
        return Fetched(
            SstatSamples(readings),
            {job.key: latest_stretch(job, model, config, since[job.key], until) for job in chosen},
            f"sstat is asked about at most {most} jobs, the oldest with a Slurm id; see watch.sstat_jobs_a_second",
        )

    def _keep_sampling(self) -> None:
        if not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(target=self._sample, args=[math.inf], name="sstat", daemon=True)
            self._thread.start()

    def _sample(self, times: float) -> None:
        """The calls are spread over each step, and one that is late is not made up for."""
        due = time.monotonic()
        while times > 0:
            jobs, step, times = self._jobs, self._step, times - 1
            batches = [jobs[first : first + _JOBS_A_CALL] for first in range(0, len(jobs), _JOBS_A_CALL)]
            for batch in batches or [()]:
                time.sleep(max(due - time.monotonic(), 0))
                share = step * len(batch) / len(jobs) if jobs else step
                try:
                    self._keep(batch, read_steps(self._slurm, [job.raw_id for job in batch]) if batch else [])
                except AadError as error:
                    self._error = error
                    if self._once and isinstance(error, InputError):
                        return
                    self._keep((), [])
                due = max(due + share, time.monotonic())

    def _keep(self, batch: Sequence[Job], readings: Sequence[Reading]) -> None:
        """A step on other nodes is of another cluster's job with the same id, or of the job's next run."""
        nodes = {job.raw_id: set(job.nodes) for job in batch}
        own = {(one.raw_id, one.step): one for one in readings if nodes.get(one.raw_id, set()).issuperset(one.nodes)}
        with self._lock:
            self._readings.extend(own.values())
            while self._readings and self._readings[0].time < time.time() - self._reach:
                self._readings.popleft()
