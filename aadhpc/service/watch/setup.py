"""Putting a watch together from the configuration: what it follows, and with which models."""

import logging
from collections.abc import Callable
from functools import partial

from aadhpc.core.config import Config, SourceConfig
from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.diagnosis.model import load_diagnosis_model
from aadhpc.scoring.live_model import LiveModel
from aadhpc.scoring.scorer import check_source
from aadhpc.scoring.starter import folder_for_source
from aadhpc.service.annotation import diagnosis_source
from aadhpc.service.watch.feeds import Feed, StoreFeed
from aadhpc.service.watch.followed import FollowedStore
from aadhpc.service.watch.nodes import NodeWatch
from aadhpc.service.watch.rounds import Watch
from aadhpc.service.watch.sstat_feed import SstatFeed
from aadhpc.service.watch.sstat_samples import SstatSamples
from aadhpc.store.database import Database
from aadhpc.telemetry.source import Source, Store
from aadhpc.telemetry.sources import open_source

log = logging.getLogger(__name__)


def open_watch(config: Config, source: Source, database: Database, *, once: bool) -> Watch:
    """A site may have a diagnosis model and no use for a starter model. Then only its nodes are watched."""
    nodes = _node_watch(config, source, database)
    feed: Feed
    if isinstance(source, Store):
        feed = StoreFeed(source, _reopening(config, config.source), config.watch)
    else:
        feed, source = SstatFeed(config, once=once), SstatSamples()
    model = LiveModel(folder_for_source(config.model, source), partial(check_source, source))
    try:
        check_source(source, model.current())
    except InputError:
        if config.model or not nodes:
            raise
        log.info("jobs are not scored, because no starter model reads the metrics of %s", source.location)
        return Watch(config, feed, None, database, nodes)
    return Watch(config, feed, model.current, database, nodes)


def _node_watch(config: Config, source: Source, database: Database) -> NodeWatch | None:
    if not config.diagnosis.model:
        return None
    model, store = load_diagnosis_model(config.diagnosis.model), diagnosis_source(config, source)
    if not isinstance(store, Store):
        log.warning("nodes are not watched: a profile cannot be read before its step ends; set diagnosis.source")
        return None
    try:
        model.check_source(store)
    except UnavailableError as error:
        log.warning("nodes cannot be diagnosed yet: %s", error)
    access = config.source if store is source else config.diagnosis.source
    return NodeWatch(config, FollowedStore(store, _reopening(config, access), config.watch.lag), model, database)


def _reopening(config: Config, access: SourceConfig) -> Callable[[], Source]:
    return partial(open_source, access.location or "", config.timezone, access)
