"""Putting a watch together: what it follows, and with which models."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from aadhpc.core.config import AlertsConfig, Config
from aadhpc.core.errors import InputError, UnavailableError
from aadhpc.core.files import locked
from aadhpc.scoring.pair import Pair
from aadhpc.scoring.scorer import Scorer
from aadhpc.service.alerts.sender import sending_alerts
from aadhpc.service.watch.feeds import Feed, FollowedStore, SourceFeed, StoreFeed
from aadhpc.service.watch.nodes import NodeWatch
from aadhpc.service.watch.probe_feed import ProbeFeed
from aadhpc.service.watch.rounds import Watch
from aadhpc.service.watch.sstat_feed import SstatFeed
from aadhpc.service.watch.sstat_samples import SstatSamples
from aadhpc.site import Site
from aadhpc.store.database import Database
from aadhpc.store.programs import StoredKnowledge

log = logging.getLogger(__name__)


@contextmanager
def watching(config: Config, *, once: bool) -> Iterator[Watch]:
    """Alerts are sent for as long as it is open."""
    knowledge = StoredKnowledge(config.verdicts)  # the site's rules hold even if the watch gets a store of its own
    with _with_own_store(config, once=once) as config, Database(Path(config.verdicts.store)) as database:
        site = Site(config, follow_models=True)
        site.knowledge = knowledge
        watch = open_watch(site, database, once=once)
        with sending_alerts(config):
            yield watch


@contextmanager
def _with_own_store(config: Config, *, once: bool) -> Iterator[Config]:
    """Two watches must not both count a check. One that only looks, or has no store, gets one to throw away."""
    store = Path(config.verdicts.store)
    with ExitStack() as stack:
        if config.alerts.channels or config.verdicts.store != Config().verdicts.store or os.access(store, os.W_OK):
            Database(store).close()
            if stack.enter_context(locked(Path(f"{store}.watch.lock"), wait=False, owned_like=store)):
                yield config
                return
            if not once:
                raise InputError(f"another `aad watch` is using {store}; stop it, or take a look with --once")
            log.warning("another `aad watch` is using %s, so this round counts as no check", store)
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="aadhpc-")), "watch.db")
        yield replace(config, verdicts=replace(config.verdicts, store=str(scratch)), alerts=AlertsConfig())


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
    scorer = Scorer(list(feeds), site.what_ran, site.config.exempt, site.knowledge.rule_for)
    return Watch(site.config, scorer, list(feeds.values()), database, nodes)


def _while_running(site: Site, pair: Pair, *, once: bool) -> tuple[Pair, Feed]:
    if pair.source.written_at_step_end:
        return Pair(SstatSamples(), pair.chosen, follow=True), SstatFeed(site.config, once=once)
    if store := pair.source.by_time:
        if pair.model.settings.series.is_probes:
            return pair, ProbeFeed(store, site.config.watch)
        return pair, StoreFeed(store, partial(site.reopen, store), site.config.watch)
    return pair, SourceFeed(pair.source, site.config.watch)


def _node_watch(site: Site, database: Database) -> NodeWatch | None:
    if not site.config.diagnosis.model:
        return None
    model, store = site.diagnosis_model, site.node_source.by_time
    if not store:
        log.warning("nodes are not watched: a profile cannot be read before its step ends; set diagnosis.source")
        return None
    try:
        model.check_source(store)
    except UnavailableError as error:
        log.warning("nodes cannot be diagnosed yet: %s", error)
    followed = FollowedStore(store, partial(site.reopen, store), site.config.watch.lag)
    return NodeWatch(site.config, followed, model, database)
