"""The links from the nodes' telemetry to the model."""

import math
import time
from collections import defaultdict

from aadhpc.admin.doctor.facts import BlockedError, Facts, Finding
from aadhpc.admin.doctor.probes import RECENT_SECONDS, Probe, is_live, median_known, stored_metrics
from aadhpc.admin.status import span
from aadhpc.core.errors import listing
from aadhpc.core.files import bundled
from aadhpc.scoring.coverage import MAX_COARSENESS
from aadhpc.scoring.model import model_folder
from aadhpc.slurm.hostlist import fold_hosts
from aadhpc.telemetry.source import Store

_NO_JOBS = Finding("warn", "not checked, because no job has run lately", "run this again when some have")
# Runs are matched to the hook's entries to within this many seconds.
_CONTROLLER_SKEW = 2
_TELEMETRY_SKEW = 5
# How much later than its period a sample may reach a store.
_DELIVERY = 60
_LONGEST_HOST_LIST = 200
_SET_CLOCKS = "run chrony or NTP on every host"


def source(facts: Facts) -> Finding:
    return Finding("ok", f"{facts.source.fetch().location} can be read")


def model(facts: Facts) -> Finding:
    found = facts.model.fetch()
    return Finding("ok", f"the source has the {len(found.settings.series.metrics)} metrics that model {found.id} reads")


def starter(facts: Facts) -> Finding:
    if not model_folder(facts.config.model).resolve().is_relative_to(bundled("model").resolve()):
        return Finding("ok", f"the model is the site's own, {facts.config.model}")
    return Finding(
        "warn",
        "the starter model is in use, and it has never seen this site's work",
        "train one with aad campaign, aad-dataset and aad-train, and set `model`",
    )


def nodes(facts: Facts) -> Finding:
    its_source, spec = facts.source(), facts.model().settings.series
    facts.probes.fetch()
    return _nodes_now(facts, its_source) if is_live(its_source, spec) else _nodes_of_jobs(facts)


def _nodes_now(facts: Facts, store: Store) -> Finding:
    """One question to the store's index for each metric. A job's own metrics are expected only where jobs run."""
    cluster, now = facts.nodes.fetch(), time.time()
    lacking: dict[frozenset[str], list[str]] = defaultdict(list)
    checked: set[str] = set()
    on_no_node = False
    for metric in stored_metrics(facts.model().settings.series):
        checked |= (expected := cluster.busy if metric.job_tag else cluster.up)
        found = set(store.nodes_with(metric, now - RECENT_SECONDS, now))
        if missing := frozenset(node for node in expected if {node, node.partition(".")[0]}.isdisjoint(found)):
            lacking[missing].append(metric.name)
            on_no_node |= missing == expected
    if not checked:
        return Finding("warn", "not checked, because no node is up and running a job", "run this again when one is")
    if not lacking:
        return Finding("ok", f"each metric is there for all {len(checked)} nodes that should have it")
    gaps = [f"{listing(names, 3)} on {_hosts(missing)}" for missing, names in lacking.items()]
    return Finding(
        "fail" if on_no_node else "warn",
        f"no recent samples of {'; nor of '.join(gaps[:3])}{'; and more' * (len(gaps) > 3)}",
        "check the exporter on those nodes; if it is all of them, check source.node_tag and source.tags",
    )


def _nodes_of_jobs(facts: Facts) -> Finding:
    if not (probes := facts.probes()):
        return _NO_JOBS
    names = [metric.name for metric in facts.model().settings.series.metrics]
    if not (lacking := [probe for probe in probes if set(names) - set(probe.periods)]):
        return Finding("ok", f"each metric is there for the sampled jobs, on {_hosts({one.node for one in probes})}")
    absent = [name for name in names if any(name not in probe.periods for probe in lacking)]
    return Finding(
        "fail" if len(lacking) == len(probes) else "warn",
        f"no samples of {listing(absent)} for job {listing(f'{one.job_id} on {one.node}' for one in lacking)}",
        "check that those nodes write to the source; a job's owner can also switch profiling off",
    )


def period(facts: Facts) -> Finding:
    probes, settings = facts.probes(), facts.model().settings
    channels = [metric.name for metric in settings.series.metrics for _ in metric.channels()]
    measured = []
    for name, trained in zip(channels, settings.periods, strict=True):
        expected = max(trained, settings.coarsest_step or settings.series.step)
        if not math.isnan(found := median_known(probe.periods.get(name, math.nan) for probe in probes)):
            measured.append((found / expected, found, expected, name))
    if not measured:
        return Finding(
            "warn", "not checked, because there are too few recent samples", "run this again after some jobs"
        )
    coarseness, found, expected, name = max(measured)
    detail = f"{name} has a sample every {found:.3g} s, and the model is for up to {expected:g} s"
    fix = f"sample every {expected:g} s, or train a model on this telemetry"
    if coarseness > MAX_COARSENESS:
        return Finding("fail", f"{detail}, so jobs will be too-coarse", fix)
    return Finding("warn", detail, fix) if coarseness > 1.2 else Finding("ok", detail)


def clock(facts: Facts) -> Finding:
    compared, blocked = [], None
    try:
        if abs(ahead := facts.controller().clock_ahead) > _CONTROLLER_SKEW:
            return Finding("warn", f"the controller's clock is {_offset(ahead)} this host's", _SET_CLOCKS)
        compared.append("the controller")
    except BlockedError as error:
        blocked = error
    try:
        timed = [probe for probe in facts.probes() if probe.ahead is not None]
    except BlockedError as error:
        timed, blocked = [], error
    if skewed := [probe for probe in timed if _is_skewed(probe)]:
        worst = max(skewed, key=lambda probe: abs(probe.ahead or 0))
        reference = f"the end of job {worst.job_id}" if worst.job_id else "this host's clock"
        return Finding(
            "warn",
            f"the newest sample of {worst.node} is {_offset(worst.ahead or 0)} {reference}",
            f"{_SET_CLOCKS}; if the clocks are right, see why samples come late",
        )
    if not (compared := compared + [f"the samples of {_hosts({probe.node for probe in timed})}"] * bool(timed)):
        raise blocked or BlockedError("controller")
    return Finding("ok", f"no skew shows against {' or '.join(compared)}")


def _is_skewed(probe: Probe) -> bool:
    longest = max((found for found in probe.periods.values() if not math.isnan(found)), default=0)
    lateness = _TELEMETRY_SKEW + (_TELEMETRY_SKEW if probe.job_id else _DELIVERY) + longest
    return not -lateness <= (probe.ahead or 0) <= _TELEMETRY_SKEW


def _offset(ahead: float) -> str:
    return f"{span(abs(ahead))} {'ahead of' if ahead > 0 else 'behind'}"


def _hosts(names: frozenset[str] | set[str]) -> str:
    folded = fold_hosts(tuple(sorted(names)))
    return folded if len(folded) <= _LONGEST_HOST_LIST else listing(sorted(names))
