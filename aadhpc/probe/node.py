"""Starting and stopping the probe on a node."""

import contextlib
import ctypes
import logging
import stat
import threading
from pathlib import Path

from msgspec.structs import replace

from aadhpc.clients.access import split_address, without_credentials
from aadhpc.core.config import Config, ProbeConfig, SourceConfig
from aadhpc.core.errors import InputError, suggestion
from aadhpc.probe.counters import Reading
from aadhpc.probe.folder import FolderSink
from aadhpc.probe.identifier import AfterIdentities, Identifier
from aadhpc.probe.identities import identities_folder
from aadhpc.probe.outbox import Outbox, Sink
from aadhpc.probe.outsiders import Surveyor
from aadhpc.probe.owners import SlurmOwners
from aadhpc.probe.rights import allow_descriptors, keep_only_needed
from aadhpc.probe.sampler import Sampler, Scope
from aadhpc.probe.service import Pace, Probe, decoder

_SCHEMES = ("kairosdb", "kairosdb+https", "prometheus")
_WRITING_PATIENCE, _SURVEYS_PATIENCE = 3, 0.5
_M_MMAP_THRESHOLD, _LARGE_BLOCK = -3, 128 << 10

log = logging.getLogger(__name__)


def serve(site: Config, to: str | None, cgroup: Path | None, stop: threading.Event) -> None:
    config = site.probe
    if config.node is not None and not (config.node and config.node.isprintable()):
        raise InputError(f"{config.node!r} cannot be a node's name; give the one that `sinfo -N` shows")
    location = to or _configured_location(config)
    folder = None if "://" in location else _checked_folder(Path(location))
    identities = identities_folder(replace(site, probe=ProbeConfig(SourceConfig(location))))
    pace, decode = Pace(rate=config.rate), decoder()
    allow_descriptors()
    _give_back_large_blocks()
    with Sampler(Scope(cgroup), pace.rate) as sampler, contextlib.ExitStack() as opened:
        # First, as it may listen on a port that only root can take.
        sink = FolderSink(folder) if folder else _store(location, config.source, opened)
        identifier = Identifier(identities, site.evidence) if identities else None
        if not keep_only_needed(folder or identities):
            log.warning("without CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH, other users' code cannot be read")
        outbox = Outbox(AfterIdentities(sink, identifier) if identifier else sink)
        owners = SlurmOwners(config.node, cgroup)
        surveyor = Surveyor(identities, owners) if identities else None
        where = folder or without_credentials(split_address(location))
        log.info("sampling %s at %g Hz, for %s", cgroup or "this node", pace.rate, where)
        try:
            Probe(sampler, owners, decode, outbox, pace, identifier=identifier, surveyor=surveyor).run(stop)
        finally:
            if lost := outbox.close(_WRITING_PATIENCE):
                log.error("%d readings were never written to %s, and will show as a gap", lost, where)
            if identifier:
                identifier.wait(_WRITING_PATIENCE)
            if surveyor:
                surveyor.outbox.close(_SURVEYS_PATIENCE)


def _give_back_large_blocks() -> None:
    """Otherwise glibc keeps the buffers of a scan, once for each thread that has made one."""
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK)


def _configured_location(config: ProbeConfig) -> str:
    if config.listen:
        return f"prometheus://{config.listen}"
    if not (location := config.source.location):
        raise InputError("say where the probe is to write, with --to, or with probe.source in the configuration")
    if location.startswith("prometheus"):
        raise InputError(
            "Prometheus fetches the counts; set probe.listen to an address of the node, such as 0.0.0.0:9756"
        )
    return location


def _checked_folder(folder: Path) -> Path:
    """Its parent is not made: were the file system not mounted yet, the counts would stay on this node."""
    if not folder.parent.is_dir():
        raise InputError(f"{folder.parent} does not exist; check the path, and that its file system is mounted")
    folder.mkdir(0o755, exist_ok=True)
    if folder.stat().st_mode & stat.S_IWOTH:
        log.warning("every user can write to %s, and so forge or remove counts; run `chmod o-w` on it", folder)
    return folder


def _store(location: str, source: SourceConfig, opened: contextlib.ExitStack) -> Sink[Reading]:
    """The credentials and tags of `source` are only for the store that it names."""
    if (url := split_address(location)).scheme not in _SCHEMES:
        raise InputError(f"the probe cannot write to {url.scheme}://. {suggestion(url.scheme, _SCHEMES)}")
    if url.scheme == "prometheus":
        from aadhpc.probe.exporter import Exporter

        # A thread that is blocked in a read outlives the process, and would keep the port from the next probe.
        return opened.enter_context(contextlib.closing(Exporter(url)))
    from aadhpc.probe.kairos import KairosSink

    return KairosSink(url, source if source.location in (None, location) else SourceConfig())
