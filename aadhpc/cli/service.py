"""Setting up what `aad worker` and `aad sweep` share."""

import contextlib
import functools
from collections.abc import Iterable, Iterator

import click

from aadhpc.cli.options import source_of
from aadhpc.core.config import Config
from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.jobs.accounting import open_accounting
from aadhpc.scoring.live_model import LiveModel
from aadhpc.scoring.scorer import check_source
from aadhpc.scoring.starter import folder_for_source
from aadhpc.service.alerts.sender import sending_alerts
from aadhpc.service.assessor import Assessor
from aadhpc.service.publisher import Publisher
from aadhpc.store.verdicts import VerdictStore


@contextlib.contextmanager
def scoring_service(config: Config) -> Iterator[tuple[Assessor, Publisher]]:
    source, accounting = source_of(config), open_accounting(config.slurm)

    @functools.cache
    def live_model() -> LiveModel:
        return LiveModel(folder_for_source(config.model, source), functools.partial(check_source, source))

    with contextlib.suppress(UnavailableError):  # choosing a starter model can wait until the source is back
        live_model()
    with VerdictStore.of(config.verdicts) as store, sending_alerts(config):
        assessor = Assessor(config, accounting, source, lambda: live_model().current(), store)
        yield assessor, Publisher(store, accounting, config)


def exit_for(errors: Iterable[Exception]) -> None:
    """They have been logged already."""
    if errors := list(errors):
        click.get_current_context().exit(2 if all(isinstance(error, InputError) for error in errors) else 1)
