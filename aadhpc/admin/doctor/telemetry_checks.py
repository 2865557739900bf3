"""The links from the nodes' telemetry to the models."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from functools import wraps

from aadhpc.admin.doctor.facts import BlockedError, Facts, Result
from aadhpc.admin.doctor.glimpses import RECENT_SECONDS, Glimpse, live_store, median_known, stored_metrics
from aadhpc.admin.status import span
from aadhpc.core.errors import listing
from aadhpc.core.files import bundled
from aadhpc.diagnosis.model import STARTER
from aadhpc.probe.identities import identities_folder
from aadhpc.scoring.coverage import MAX_COARSENESS
from aadhpc.scoring.model import model_folder
from aadhpc.slurm.hostlist import fold_hosts
from aadhpc.telemetry.nodes import names_of
from aadhpc.telemetry.source import Store

NO_JOBS = Result("warn", "not checked, because no job has run lately", "run this again when some have")
# Runs are matched to the hook's entries to within this many seconds.
_CONTROLLER_SKEW = 2
SKEW_SECONDS = 5
# How much later than its period a sample may reach a store.
_DELIVERY = 60
_LONGEST_HOST_LIST = 200
SET_CLOCKS = "run chrony or NTP on every host"


def _beside_probe(check: Callable[[Facts], Result]) -> Callable[[Facts], Result]:
    @wraps(check)
    def checked(facts: Facts) -> Result:
        return Result("ok", "not used: only the probe judges hosts") if facts.has_only_probe() else check(facts)

    return checked


@_beside_probe
def source(facts: Facts) -> Result:
    return Result("ok", f"{facts.source.fetch().location} can be read")


@_beside_probe
def model(facts: Facts) -> Result:
    found = facts.model.fetch()
    return Result("ok", f"the source has the {len(found.settings.series.metrics)} metrics that model {found.id} reads")


@_beside_probe
def starter(facts: Facts) -> Result:
    if not model_folder(facts.config.model).resolve().is_relative_to(bundled("model").resolve()):
        return Result("ok", f"the model is the site's own, {facts.config.model}")
    has_probe = bool(facts.config.probe.source.location)
    scope, other_way = " for jobs without the probe's counts" * has_probe, "run the probe, or " * (not has_probe)
    return Result(
        "warn",
        f"the starter model is in use{scope}; it can clear a job, but never calls one suspect",
        f"{other_way}train one with aad campaign and aad model retrain",
    )


def second_model(facts: Facts) -> Result:
    if not facts.config.second_model:
        return Result("ok", "not used: second_model is not set")
    first, examiner = facts.model(), facts.site.second_opinion
    examiner.check()
    if (second := examiner.second.model).id == first.id:
        return Result("warn", f"model {second.id} is also the first, so cannot disagree", "name another model")
    return Result("ok", f"model {second.id} loads, and the source has its metrics")


def diagnosis_model(facts: Facts) -> Result:
    diagnosis = facts.config.diagnosis
    if not diagnosis.model:
        return Result("ok", f"not used: diagnosis.model is not set; `{STARTER}` reads node_exporter")
    model = facts.site.diagnosis_model
    source = facts.site.node_source if diagnosis.source.location else facts.source()
    model.check_source(source)
    if (blind_spot := model.blind_spot(source)) and not identities_folder(facts.config):
        return Result("warn", blind_spot, "boot the nodes with psi=1, or install the probe")
    labels = listing(model.settings.labels)
    return Result("ok", f"model {model.id} tells {labels} apart, and {source.location} has its metrics")


@_beside_probe
def nodes(facts: Facts) -> Result:
    its_source, spec = facts.source(), facts.model().settings.series
    facts.glimpses.fetch()
    return _nodes_now(facts, store) if (store := live_store(its_source, spec)) else _nodes_of_jobs(facts)


def _nodes_now(facts: Facts, store: Store) -> Result:
    """One question to the store's index for each metric. A job's own metrics are expected only where jobs run."""
    cluster, now = facts.nodes.fetch(), time.time()
    lacking: dict[frozenset[str], list[str]] = defaultdict(list)
    checked: set[str] = set()
    on_no_node = False
    for metric in stored_metrics(facts.model().settings.series):
        checked |= (expected := cluster.busy if metric.job_tag else cluster.up)
        found = set(store.nodes_with(metric, now - RECENT_SECONDS, now))
        if missing := frozenset(node for node in expected if not names_of(node, found)):
            lacking[missing].append(metric.name)
            on_no_node |= missing == expected
    if not checked:
        return Result("warn", "not checked, because no node is up and running a job", "run this again when one is")
    if not lacking:
        return Result("ok", f"each metric is there for all {len(checked)} nodes that should have it")
    gaps = [f"{listing(names, 3)} on {hosts(missing)}" for missing, names in lacking.items()]
    return Result(
        "fail" if on_no_node else "warn",
        f"no recent samples of {'; nor of '.join(gaps[:3])}{'; and more' * (len(gaps) > 3)}",
        "check the exporter on those nodes; if it is all of them, check source.node_tag and source.tags",
    )


def _nodes_of_jobs(facts: Facts) -> Result:
    if not (glimpses := facts.glimpses()):
        return NO_JOBS
    names = [metric.name for metric in facts.model().settings.series.metrics]
    if not (lacking := [glimpse for glimpse in glimpses if set(names) - set(glimpse.periods)]):
        return Result("ok", f"each metric is there for the sampled jobs, on {hosts({one.node for one in glimpses})}")
    absent = [name for name in names if any(name not in glimpse.periods for glimpse in lacking)]
    return Result(
        "fail" if len(lacking) == len(glimpses) else "warn",
        f"no samples of {listing(absent)} for job {listing(f'{one.job_id} on {one.node}' for one in lacking)}",
        "check that those nodes write to the source; a job's owner can also switch profiling off",
    )


@_beside_probe
def period(facts: Facts) -> Result:
    glimpses, settings = facts.glimpses(), facts.model().settings
    channels = [metric.name for metric in settings.series.metrics for _ in metric.channels()]
    measured = []
    for name, trained in zip(channels, settings.periods, strict=True):
        expected = max(trained, settings.coarsest_step or settings.series.step)
        if not math.isnan(found := median_known(glimpse.periods.get(name, math.nan) for glimpse in glimpses)):
            measured.append((found / expected, found, expected, name))
    if not measured:
        return Result("warn", "not checked, because there are too few recent samples", "run this again after some jobs")
    coarseness, found, expected, name = max(measured)
    detail = f"{name} has a sample every {found:.3g} s, and the model is for up to {expected:g} s"
    fix = f"sample every {expected:g} s, or train a model on this telemetry"
    if coarseness > MAX_COARSENESS:
        return Result("fail", f"{detail}, so jobs will be too-coarse", fix)
    return Result("warn", detail, fix) if coarseness > 1.2 else Result("ok", detail)


def page_cache(facts: Facts) -> Result:
    try:
        cache = facts.controller().page_cache
    except BlockedError:
        return Result("ok", "not checked: only slurmctld says how Slurm measures memory")
    if cache.in_samples is not False and _heeds_slurms_rss(facts):
        return Result(
            "warn",
            f"{_where(cache.in_samples)}the RSS in Slurm's profiles includes page cache, which can make a job that "
            "reads or writes much unfamiliar to a model that was trained without it",
            "set JobAcctGatherParams=no_file_cache in slurm.conf, or train a model on this telemetry"
            if cache.has_switch
            else "use the probe, or train a model on this telemetry; Slurm can leave the cache out from 25.11.1",
        )
    if cache.in_accounting is not False:
        detail = "Slurm's RSS includes page cache, which inflates the memory in `aad advise` and `aad usage`"
        return Result("ok", f"{_where(cache.in_accounting)}{detail}")
    return Result("ok", "Slurm leaves page cache out of a job's memory")


def _heeds_slurms_rss(facts: Facts) -> bool:
    """A model that goes by shape ignores the level of memory."""
    if facts.has_only_probe() or not facts.source().written_at_step_end:
        return False
    settings = facts.model().settings
    return not settings.by_shape and any(metric.name == "RSS" for metric in settings.series.metrics)


def _where(is_certain: bool | None) -> str:
    return "" if is_certain else "on nodes with cgroup v2, "


def clock(facts: Facts) -> Result:
    compared, blocked = [], None
    try:
        if abs(ahead := facts.controller().clock_ahead) > _CONTROLLER_SKEW:
            return Result("warn", f"the controller's clock is {_offset(ahead)} this host's", SET_CLOCKS)
        compared.append("the controller")
    except BlockedError as error:
        blocked = error
    try:
        timed = [
            glimpse for glimpse in (() if facts.has_only_probe() else facts.glimpses()) if glimpse.ahead is not None
        ]
    except BlockedError as error:
        timed, blocked = [], error
    if skewed := [glimpse for glimpse in timed if _is_skewed(glimpse)]:
        worst = max(skewed, key=lambda glimpse: abs(glimpse.ahead or 0))
        reference = f"the end of job {worst.job_id}" if worst.job_id else "this host's clock"
        return Result(
            "warn",
            f"the newest sample of {worst.node} is {_offset(worst.ahead or 0)} {reference}",
            f"{SET_CLOCKS}; if the clocks are right, see why samples come late",
        )
    if not (compared := compared + [f"the samples of {hosts({glimpse.node for glimpse in timed})}"] * bool(timed)):
        raise blocked or BlockedError("controller")
    return Result("ok", f"no skew shows against {' or '.join(compared)}")


def _is_skewed(glimpse: Glimpse) -> bool:
    longest = max((found for found in glimpse.periods.values() if not math.isnan(found)), default=0)
    lateness = SKEW_SECONDS + (SKEW_SECONDS if glimpse.job_id else _DELIVERY) + longest
    return not -lateness <= (glimpse.ahead or 0) <= SKEW_SECONDS


def _offset(ahead: float) -> str:
    return f"{span(abs(ahead))} {'ahead of' if ahead > 0 else 'behind'}"


def hosts(names: frozenset[str] | set[str]) -> str:
    folded = fold_hosts(tuple(sorted(names)))
    return folded if len(folded) <= _LONGEST_HOST_LIST else listing(sorted(names))
