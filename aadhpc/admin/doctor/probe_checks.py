"""The links from the nodes' probes to their model."""

import stat
import time
from collections.abc import Callable, Iterator
from functools import wraps
from pathlib import Path

from aadhpc.admin.doctor.facts import Facts, Result
from aadhpc.admin.doctor.service_checks import grants
from aadhpc.admin.doctor.telemetry_checks import NO_JOBS, SET_CLOCKS, SKEW_SECONDS, hosts
from aadhpc.admin.init.rights import may
from aadhpc.admin.status import span
from aadhpc.core.errors import InputError, listing
from aadhpc.probe import folder as files
from aadhpc.scoring.live_model import check_detector
from aadhpc.scoring.pair import Pair
from aadhpc.telemetry.nodes import names_of
from aadhpc.telemetry.tallies import REACH

_SEE_JOURNAL = "see `journalctl -u aadhpc-probe` there"


def probe(facts: Facts) -> Result:
    if not (pair := facts.probe.fetch()):
        return Result(
            "warn",
            "the probe is not set up. It sees which instructions a job runs, and so tells a search from honest work "
            "far better than CPU, memory and I/O can; it also sees work outside any job",
            "run `aad init --force --probe FOLDER`, with a folder that the nodes share",
        )
    return Result("ok", f"{pair.source.location} can be read")


def _with_probe(check: Callable[[Facts, Pair], Result]) -> Callable[[Facts], Result]:
    @wraps(check)
    def checked(facts: Facts) -> Result:
        return check(facts, pair) if (pair := facts.probe()) else Result("ok", "not used: the probe is not set up")

    return checked


@_with_probe
def probe_model(facts: Facts, pair: Pair) -> Result:
    check_detector(model := pair.model)
    if not model.settings.series.is_probes:
        raise InputError(f"model {model.id} does not read the probe's counts; set probe.model to one that does")
    return Result("ok", f"model {model.id} in {pair.folder} reads the probe's counts")


@_with_probe
def probe_folder(facts: Facts, pair: Pair) -> Result:
    if not (folder := facts.config.probe.folder):
        return Result("ok", "not used: probe.source is no folder")
    user, days, newest = facts.service_user(), files.days(folder), files.newest_file(folder)
    inside = [newest.parents[1], newest.parent, newest] if newest else []
    if exposed := [str(path) for path in (*_replaceable(folder.resolve()), folder, *inside) if grants(path, 0o2)]:
        detail = f"ordinary users can write to {listing(exposed)}, and so forge or remove counts"
        return Result("fail", detail, f"chmod go-w {' '.join(exposed)}")
    for path in (folder, *inside):
        if may(user, "rx" if path.is_dir() else "r", path) is False:
            return Result("fail", f"{user} cannot read {path}", f"chown -R {user} {folder}, and let {user} get to it")
    for path in (folder, *days[:1]) if facts.config.probe.keep_days else ():
        if may(user, "w", path) is False:
            detail = f"{user} cannot write {path}, so the sweep cannot remove old days"
            return Result("warn", detail, f"chown -R {user} {folder}, and run the probes as {user}")
    return Result("ok", f"{user} can read {folder}, and ordinary users cannot write to it")


def _replaceable(folder: Path) -> Iterator[Path]:
    """The folders above it in which whoever can write can also rename what is another's."""
    return (above for above in folder.parents if not above.stat().st_mode & stat.S_ISVTX)


@_with_probe
def probe_nodes(facts: Facts, pair: Pair) -> Result:
    latest, up, now = facts.latest_readings.fetch(), facts.nodes().up, time.time()
    if not up:
        return Result("warn", "not checked, because no node is up", "run this again when one is")
    heard = {node for node, at in latest.items() if at > now - REACH}
    if not (silent := {node for node in up if not names_of(node, heard)}):
        return Result("ok", f"the probes of all {len(up)} nodes that are up have reported")
    unknown = heard - {name for node in up for name in names_of(node, heard)}
    renamed = f"; until its first job a node goes by its host's name, and {hosts(unknown)} reported" if unknown else ""
    return Result(
        "fail" if silent == up and not unknown else "warn",
        f"no probe has reported from {hosts(silent)} in the last {span(REACH)}{renamed}",
        f"start aadhpc-probe.service on those nodes, or {_SEE_JOURNAL}; a clock that is behind looks the same",
    )


@_with_probe
def probe_jobs(facts: Facts, pair: Pair) -> Result:
    if not (sightings := facts.sightings.fetch()):
        return NO_JOBS
    if not (probed := [one for one in sightings if one.was_probed]):
        return Result("warn", "no probe was running under any of the latest jobs", "run this again after another job")
    if missed := [one for one in probed if one.first_seen is None]:
        return Result(
            "fail" if missed == probed else "warn",
            f"the probe was running, but did not see job {listing(map(str, missed))}",
            f"run it without --cgroup, and outside any container; {_SEE_JOURNAL}",
        )
    if unread := [one for one in probed if one.was_refused]:
        fix = f"give it CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH, as its unit does; {_SEE_JOURNAL}"
        return Result("warn", f"the probe could not read the code of job {listing(map(str, unread))}", fix)
    return Result("ok", f"the probe saw job {listing(map(str, probed), 3)}")


@_with_probe
def probe_clock(facts: Facts, pair: Pair) -> Result:
    """A reading may be late and a job may be seen late, so only what comes too early shows a skew."""
    latest, now = facts.latest_readings(), time.time()
    if ahead := {node: at - now for node, at in latest.items() if at - now > SKEW_SECONDS}:
        detail = f"the clock of {hosts(set(ahead))} is ahead of this host's, by as much as {span(max(ahead.values()))}"
        return Result("warn", detail, SET_CLOCKS)
    seen = [one for one in facts.sightings() if one.first_seen is not None]
    for one in seen:
        if (behind := -(one.first_seen or 0)) > SKEW_SECONDS:
            detail = f"the clock of {one.node} is behind: its probe saw job {one.job_id} {span(behind)} too early"
            return Result("warn", detail, SET_CLOCKS)
    if not (latest or seen):
        return Result("warn", "not checked, because no probe has reported", "mend `probe-nodes` first")
    return Result("ok", f"no skew shows on {hosts({*latest, *(one.node for one in seen)})}")
