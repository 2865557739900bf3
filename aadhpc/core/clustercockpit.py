"""The layout of ClusterCockpit's job archive: CLUSTER/ID÷1000/ID%1000/START, with meta.json and data.json.

Its versions 1 to 3 differ little, and archives from before version.txt are read too.
"""

import contextlib
import functools
import gzip
import logging
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from aadhpc.core.errors import InputError, first_line, listing
from aadhpc.core.files import is_a_users_folder

META, CLUSTER = "meta.json", "cluster.json"
NEWEST_VERSION = 3
IDS_A_GROUP = 1000

_LARGEST_FILE = 2 << 30
_PREFIXES = {prefix: 1000.0**power for power, prefix in enumerate("KMGTPE", 1)} | {"k": 1e3, "m": 1e-3}
_PREFIXES |= {f"{prefix}i": 1024.0**power for power, prefix in enumerate("KMGTPE", 1)}
_PREFIXED = re.compile(r"([kKMGTPE]i?)((?:B|F|Hz|W|J).*)")
# Converters that are written in Python leave these, which JSON does not allow.
_NO_NUMBER = re.compile(rb"(?<=[\s:,\[])(?:NaN|-?Infinity)(?=\s*[,\]}])")

Content = TypeVar("Content")

log = logging.getLogger(__name__)


class Unit(Struct, frozen=True):
    base: str = ""
    prefix: str | None = None


def in_base_unit(unit: Unit | str | None) -> tuple[float, str]:
    """What a value is to be multiplied by, and its unit then. Early archives have one word, such as GB/s."""
    if not isinstance(unit, Unit):
        found = _PREFIXED.fullmatch(unit or "")
        unit = Unit(found[2], found[1]) if found else Unit(unit or "")
    if unit.prefix and unit.prefix not in _PREFIXES:
        return 1, unit.prefix + unit.base
    return _PREFIXES.get(unit.prefix or "", 1), unit.base


class Resource(Struct, frozen=True):
    hostname: str
    hwthreads: list[int] | None = None
    accelerators: list[str | int] | None = None


class Statistic(Struct, frozen=True):
    unit: Unit | str | None = None
    max: float | None = None


class Details(Struct, frozen=True, rename="camel"):
    job_name: str | None = None
    slurm_info: str | None = None


class Meta(Struct, frozen=True, rename="camel"):
    """What is read of meta.json. A number that is not known is 0, and times are in seconds."""

    job_id: int
    start_time: int
    duration: float
    resources: list[Resource] | None = None
    cluster: str = ""
    sub_cluster: str = ""
    user: str | None = None
    project: str | None = None
    partition: str | None = None
    job_state: str = ""
    array_job_id: int = 0
    submit_time: int = 0
    walltime: float = 0
    num_nodes: int = 0
    num_hwthreads: int = 0
    num_acc: int = 0
    requested_memory: float = 0  # megabytes
    shared: str | None = None
    exclusive: int = 1  # up to version 2
    meta_data: Details | str | None = None
    statistics: dict[str, msgspec.Raw] | None = None

    @property
    def shares_nodes(self) -> bool:
        return self.shared != "none" if self.shared else self.exclusive != 1

    @property
    def details(self) -> Details:
        return self.meta_data if isinstance(self.meta_data, Details) else Details()


class MetricConfig(Struct, frozen=True):
    """`scope` is what the metric is measured for, and `aggregation` how those parts make up a node."""

    name: str
    unit: Unit | str | None = None
    scope: str = "node"
    aggregation: str | None = None


class _Topology(Struct, frozen=True):
    node: list[int] | None = None


class _SubCluster(Struct, frozen=True):
    name: str = ""
    topology: _Topology = _Topology()


class Cluster(Struct, frozen=True, rename="camel"):
    """What is read of cluster.json."""

    metric_config: list[MetricConfig] = []
    sub_clusters: list[_SubCluster] = []

    def threads_of(self, job: Meta, node: Resource) -> float:
        """The job's hardware threads on one of its nodes, or 0 if nothing tells."""
        if node.hwthreads or job.num_hwthreads:
            return len(node.hwthreads or ()) or job.num_hwthreads / len(job.resources or [node])
        kinds = [one for one in self.sub_clusters if one.name == job.sub_cluster] or self.sub_clusters
        sizes = {len(one.topology.node or ()) for one in kinds}
        return sizes.pop() if len(sizes) == 1 and not job.shares_nodes else 0


class Run(NamedTuple):
    """As the names of its folders tell."""

    cluster: str
    job_id: int
    start: int
    folder: Path


def is_job_archive(path: Path) -> bool:
    """The whole archive, one cluster's folder, or one run's folder or record."""
    path = path.parent if path.name == META else path
    if not path.is_dir():
        return False
    with contextlib.suppress(OSError):
        if (path / META).is_file():
            return b'"jobId"' in (path / META).read_bytes()
        return bool(_clusters_in(path))
    return False


class JobArchive:
    """Only what is asked for is listed or read."""

    def __init__(self, path: Path) -> None:
        self.path = path = path.parent if path.name == META else path
        self._only = None
        if (path / META).is_file():
            job = read_json(path / META, Meta)
            self._only = Run(job.cluster, job.job_id, job.start_time, path)
            self._folders = {job.cluster: path.resolve().parent.parent.parent}
        else:
            self._folders = {folder.resolve().name: folder for folder in _clusters_in(path)}
        self.cluster = functools.cache(self._cluster)
        _check_version(path)

    @property
    def cluster_names(self) -> list[str]:
        return list(self._folders)

    def runs_of(self, job_id: str) -> list[Run]:
        if not (job_id.isascii() and job_id.isdigit()):
            return []
        if self._only:
            return [self._only] * (self._only.job_id == int(job_id))
        group, rest = divmod(int(job_id), IDS_A_GROUP)
        return [
            Run(cluster, int(job_id), start, folder)
            for cluster, top in self._folders.items()
            for start, folder in _numbered(top / str(group) / f"{rest:03}")
        ]

    def groups(self, cluster: str) -> list[int]:
        if self._only:
            return [self._only.job_id // IDS_A_GROUP]
        return [group for group, _ in _numbered(self._folders[cluster])]

    def runs_in(self, cluster: str, group: int) -> Iterator[Run]:
        if self._only:
            yield self._only
            return
        for rest, of_job in _numbered(self._folders[cluster] / str(group)):
            yield from (Run(cluster, group * IDS_A_GROUP + rest, *found) for found in _numbered(of_job))

    def runs(self) -> Iterator[Run]:
        return (run for name in self._folders for group in self.groups(name) for run in self.runs_in(name, group))

    def summary(self) -> str:
        """What it has, from the names of a few folders."""
        ranges = []
        for name in self._folders:
            groups = self.groups(name)
            ids = [run.job_id for group in groups[:1] + groups[-1:] for run in self.runs_in(name, group)]
            ranges.append(f"jobs {min(ids)} to {max(ids)} of {name}" if ids else f"no jobs of {name}")
        return listing(ranges)

    def _cluster(self, name: str) -> Cluster:
        path = self._folders[name] / CLUSTER
        return read_json(path, Cluster) if path.is_file() else Cluster()


def read_json(path: Path, kind: type[Content]) -> Content:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            pieces = iter(functools.partial(file.read, 1 << 20), b"")
            content = b"".join(piece for _, piece in zip(range(_LARGEST_FILE >> 20), pieces, strict=False))
            if file.read(1):
                raise InputError(f"{path} has over {_LARGEST_FILE >> 30} GiB of JSON, which is too much for one job")
        if b"NaN" in content or b"Infinity" in content:
            content = _NO_NUMBER.sub(b"null", content)
        return decoded(content.removeprefix(b"\xef\xbb\xbf"), kind, path)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or first_line(error)}") from error


def decoded(content: bytes | msgspec.Raw, kind: type[Content], path: Path) -> Content:
    try:
        return msgspec.json.decode(content, type=kind, strict=False)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not ClusterCockpit's: {first_line(error)}") from error


def _clusters_in(path: Path) -> list[Path]:
    if (path / CLUSTER).is_file():
        return [path]
    folders = sorted(one for one in path.iterdir() if one.name[0] != "." and one.name != "lost+found" and one.is_dir())
    if (path / "version.txt").is_file():
        return list(filter(_is_cluster, folders))
    # Among Slurm's profiles each user has a folder, and can put anything there.
    return folders if all(not is_a_users_folder(one) and _is_cluster(one) for one in folders) else []


def _is_cluster(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        return (folder / CLUSTER).is_file() or any(folder.glob(f"[0-9]*/[0-9][0-9][0-9]/[0-9]*/{META}"))
    return False


def _numbered(folder: Path) -> list[tuple[int, Path]]:
    try:
        names = os.listdir(folder)  # noqa: PTH208, as a Path for each of a million names is slow
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error
    return sorted((int(name), folder / name) for name in names if name.isascii() and name.isdigit())


def _check_version(archive: Path) -> None:
    with contextlib.suppress(OSError, ValueError):
        if (version := int((archive / "version.txt").read_text())) > NEWEST_VERSION:
            log.warning(
                "%s is of version %d, and is read as if it were of version %d", archive, version, NEWEST_VERSION
            )
