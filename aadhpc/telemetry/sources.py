"""From what `--source` says to the source itself. Each kind's libraries load only when it is used."""

import re
from pathlib import Path

from msgspec.structs import replace

from aadhpc.clients.access import split_address
from aadhpc.core.archive import is_archive
from aadhpc.core.config import SourceConfig
from aadhpc.core.errors import InputError, suggestion
from aadhpc.core.times import zone_named
from aadhpc.telemetry.source import Source

SCHEMES = ("kairosdb", "kairosdb+https", "cassandra", "cassandra+tls", "prometheus", "prometheus+https")

_OF_ONE_NODE = re.compile(r"([\w.-]+)=(.+)")


def open_source(location: str | Path, timezone: str | None = None, config: SourceConfig | None = None) -> Source:
    """`timezone` applies to a table's times that have none. `config` holds credentials and tag names.

    `n1=gpu.csv` is a file that names no node, and is of n1.
    """
    config = config or SourceConfig()
    if "://" in str(location):
        return _open_store(str(location), config)
    path, node = Path(location), ""
    if (named := _OF_ONE_NODE.fullmatch(str(location))) and not path.exists() and Path(named[2]).is_file():
        path, node = Path(named[2]), named[1]
    if path.is_dir():
        from aadhpc.telemetry.files.folders import open_folder

        return open_folder(path, config, zone_named(timezone))
    if not path.exists():
        raise InputError(
            f"the source {path} does not exist; give an archive, a folder of profiles, a CSV or Parquet file, "
            "or an address such as kairosdb://host:8083"
        )
    if path.suffix == ".h5":
        raise InputError(f"{path} is one profile; give the folder that holds them as the source")
    from aadhpc.telemetry.files.table import TableSource

    return TableSource(path, config, zone_named(timezone), node)


def open_probe_source(location: str, timezone: str | None, config: SourceConfig) -> Source:
    """A folder is the probe's even before a probe has written to it, or while it is not mounted."""
    if "://" in location or is_archive(Path(location)):
        return open_source(location, timezone, replace(config, node_tag=config.node_tag or "node"))
    from aadhpc.telemetry.files.probe_folder import ProbeFolderSource

    return ProbeFolderSource(Path(location))


def _open_store(location: str, config: SourceConfig) -> Source:
    scheme = location.partition("://")[0].lower()
    if scheme not in SCHEMES:
        raise InputError(f"{scheme}:// is no kind of source. {suggestion(scheme, SCHEMES)}")
    url = split_address(location)
    if scheme.startswith("cassandra"):
        from aadhpc.telemetry.kairos.cassandra import CassandraSource

        return CassandraSource(url, config)
    if scheme.startswith("prometheus"):
        from aadhpc.telemetry.prometheus.source import PrometheusSource

        return PrometheusSource(url, config)
    from aadhpc.clients.http import KAIROSDB_PORT, HttpClient
    from aadhpc.telemetry.kairos.grafana import GrafanaClient, datasource_name
    from aadhpc.telemetry.kairos.rest import KairosSource

    if name := datasource_name(url, config):
        return KairosSource(GrafanaClient(url, config, name), config)
    return KairosSource(HttpClient(url, config, KAIROSDB_PORT), config)
