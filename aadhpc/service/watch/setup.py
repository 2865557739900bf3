"""Putting a watch together: what it follows, and with which models."""

import logging
from functools import partial

from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.scoring.pair import Pair
from aadhpc.scoring.scorer import Scorer
from aadhpc.service.watch.feeds import Feed, StoreFeed
from aadhpc.service.watch.followed import FollowedStore
from aadhpc.service.watch.nodes import NodeWatch
from aadhpc.service.watch.rounds import Watch
from aadhpc.service.watch.sstat_feed import SstatFeed
from aadhpc.service.watch.sstat_samples import SstatSamples
from aadhpc.site import Site
from aadhpc.store.database import Database
from aadhpc.telemetry.source import Store

log = logging.getLogger(__name__)


def open_watch(site: Site, database: Database, *, once: bool) -> Watch:
    """A site may have a diagnosis model and no use for a starter model. Then only its nodes are watched."""
    nodes, feeds = _node_watch(site, database), dict[Pair, Feed]()
    for pair, feed in (_while_running(site, pair, once=once) for pair in site.pairs):
        try:
            pair.check()
        except InputError:
            if pair.chosen or not nodes:
                raise
            log.info("jobs are not scored, because no starter model reads the metrics of %s", pair.source.location)
        else:
            feeds[pair] = feed
    return Watch(site.config, Scorer(list(feeds), exempt=site.config.exempt), list(feeds.values()), database, nodes)


def _while_running(site: Site, pair: Pair, *, once: bool) -> tuple[Pair, Feed]:
    if isinstance(pair.source, Store):
        return pair, StoreFeed(pair.source, partial(site.reopen, pair.source), site.config.watch)
    return Pair(SstatSamples(), pair.chosen, follow=True), SstatFeed(site.config, once=once)


def _node_watch(site: Site, database: Database) -> NodeWatch | None:
    if not site.config.diagnosis.model:
        return None
    model, store = site.diagnosis_model, site.node_source
    if not isinstance(store, Store):
        log.warning("nodes are not watched: a profile cannot be read before its step ends; set diagnosis.source")
        return None
    try:
        model.check_source(store)
    except UnavailableError as error:
        log.warning("nodes cannot be diagnosed yet: %s", error)
    followed = FollowedStore(store, partial(site.reopen, store), site.config.watch.lag)
    return NodeWatch(site.config, followed, model, database)
