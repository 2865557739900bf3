"""Where the live models are, what each reads, and the starter that stands in for it."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from aadhpc.core.config import Config
from aadhpc.core.errors import AadError, InputError
from aadhpc.scoring.model import Model, load_model
from aadhpc.scoring.pair import probe_starter, starter_for
from aadhpc.site import Site
from aadhpc.telemetry.source import Source
from aadhpc.training.starters import starter_like

_SETTINGS = {False: "model: /var/lib/aadhpc/model", True: "probe: {model: /var/lib/aadhpc/probe-model}"}


class Place(NamedTuple):
    """The path of a live model, which need not be there yet. `is_probes` if it is to read the probe's counts."""

    path: Path
    is_probes: bool

    @classmethod
    def at(cls, path: str | None, *, is_probes: bool) -> "Place":
        if path is None:
            raise InputError(
                f"the live model has no place yet; set `{_SETTINGS[is_probes]}`, put the starter there with "
                "`aad model rollback --starter`, and restart the worker"
            )
        return cls(Path(path), is_probes)

    @classmethod
    def named(cls, path: str | None, config: Config) -> "Place":
        """What it reads follows from the model that is there, or else from the configuration."""
        if model := _model_in(path):
            return cls.at(path, is_probes=model.settings.series.is_probes)
        has_only_probe = bool(config.probe.source.location and not config.source.location)
        is_probes = has_only_probe or config.series.preset == "probe" or bool(path and path == config.probe.model)
        return cls.at(path, is_probes=is_probes)

    def source(self, site: Site) -> Source:
        return (site.probe_source if self.is_probes else None) or site.source

    def starter(self, site: Site) -> Path | None:
        """The one for the source. If that cannot be asked, the one for the metrics of the model that is here."""
        if self.is_probes:
            return probe_starter()
        with contextlib.suppress(AadError):
            return None if (found := starter_for(site.source)) == probe_starter() else found
        return starter_like(model.settings.series) if (model := _model_in(self.path)) else None

    def live_folder(self, site: Site) -> Path | None:
        """Of the model that scores jobs now, if any does."""
        return self.path if _model_in(self.path) else self.starter(site)


def configured_places(config: Config) -> list[Place]:
    """The probe's first."""
    places = [Place.named(path, config) for path in (config.probe.model, config.model) if path]
    return places or [Place.at(None, is_probes=True) if config.probe.source.location else Place.named(None, config)]


def _model_in(path: str | Path | None) -> Model | None:
    with contextlib.suppress(InputError):
        return load_model(path) if path else None
    return None
