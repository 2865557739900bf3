"""What the checks share. Each fact is fetched once, and one that cannot be had stops only the checks that need it."""

import contextlib
import os
import pwd
from collections.abc import Callable
from pathlib import Path
from typing import Generic, Literal, NamedTuple, TypeVar

from msgspec.structs import replace

from aadhpc.admin.doctor.glimpses import Glimpse, latest_readings, sightings, take_glimpses
from aadhpc.admin.init.hook import hook_behind
from aadhpc.admin.status import read_status
from aadhpc.core.config import Config
from aadhpc.core.errors import AadError
from aadhpc.core.files import is_unmade
from aadhpc.jobs.sample import recent_runs
from aadhpc.scoring.live_model import check_detector
from aadhpc.scoring.model import Model
from aadhpc.scoring.pair import Pair
from aadhpc.site import Site
from aadhpc.slurm.daemons import ask_controller, ask_dbd, ask_nodes
from aadhpc.telemetry.source import Source

Value = TypeVar("Value")


class Result(NamedTuple):
    status: Literal["ok", "warn", "fail"]
    detail: str
    fix: str = ""


class BlockedError(Exception):
    """Holds the name of the check that reports why a fact could not be had."""


class Fact(Generic[Value]):
    """Calling it gives the value, or raises BlockedError. The `check` that reports on it calls `fetch` instead."""

    def __init__(self, check: str, get: Callable[[], Value]) -> None:
        self._check, self._get = check, get
        self._outcome: tuple[Value] | Exception | None = None

    def fetch(self) -> Value:
        if self._outcome is None:
            try:
                self._outcome = (self._get(),)
            except Exception as error:  # noqa: BLE001 - raised below, now and whenever it is asked for again
                self._outcome = error
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome[0]

    def __call__(self) -> Value:
        try:
            return self.fetch()
        except BlockedError:
            raise
        except Exception as error:
            raise BlockedError(self._check) from error


class Facts:
    def __init__(self, config: Config) -> None:
        self.config, self.site = config, Site(config)
        self.controller = Fact("controller", lambda: ask_controller(config.slurm))
        self.dbd = Fact("accounting", lambda: ask_dbd(config.slurm))
        self.runs = Fact("accounting", lambda: self.dbd() and recent_runs(config.slurm))
        self.nodes = Fact("nodes", lambda: self.controller() and ask_nodes(config.slurm))
        self.status = Fact("store", lambda: read_status(replace(config, backup=type(config.backup)())))
        self.source = Fact("source", self._source)
        self.model = Fact("model", self._model)
        self.glimpses = Fact("nodes", self._glimpses)
        self.probe = Fact("probe", self._probe)
        self.latest_readings = Fact("probe-nodes", lambda: latest_readings(self.site.pairs[0].source))
        self.sightings = Fact("probe-jobs", lambda: sightings(self.site.pairs[0].source, self.runs()))

    def has_only_probe(self) -> bool:
        if self.config.probe.source.location:
            return not self.config.source.location or self.site.source_is_for_gpus
        return bool(self.probe()) and len(self.site.pairs) == 1

    def hook(self) -> Path | None:
        return next(filter(None, map(hook_behind, self.controller().epilogs)), None)

    def is_sweep_only(self) -> bool:
        """There is no spool, and no hook that is known to want one."""
        try:
            return is_unmade(Path(self.config.worker.spool)) and not self.hook()
        except BlockedError:
            return True

    def is_shut_out(self) -> bool:
        folder = Path(self.config.verdicts.store).parent
        return os.access(folder, os.F_OK) and not os.access(folder, os.X_OK)

    def service_user(self) -> str:
        """Root checks on behalf of the store's owner, as does someone who is shut out of the store's folder."""
        uid, store = os.geteuid(), Path(self.config.verdicts.store)
        if uid == 0 or self.is_shut_out():
            owners = (path.stat().st_uid for path in (store.parent, store) if os.access(path, os.F_OK))
            uid = next(filter(None, owners), uid)
        try:
            return pwd.getpwuid(uid).pw_name
        except KeyError:
            return str(uid)

    def _source(self) -> Source:
        self.site.source.metric_names()
        return self.site.source

    def _probe(self) -> Pair | None:
        """Without a source of its own, the probe may write to the site's, whose faults other checks report."""
        if self.site.probe_source:
            self.site.probe_source.metric_names()
            return self.site.pairs[0]
        with contextlib.suppress(AadError, OSError):
            return next((pair for pair in self.site.pairs if pair.model.settings.series.is_probes), None)
        return None

    def _model(self) -> Model:
        self.source()
        check_detector(self.site.pair.model)
        self.site.pair.check()
        return self.site.pair.model

    def _glimpses(self) -> list[Glimpse]:
        return take_glimpses(self.source(), self.model().settings.series, self.runs)
