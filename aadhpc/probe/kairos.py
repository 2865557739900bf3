"""Writing the counts to KairosDB, tagged as ExaMon's own publishers tag theirs."""

from collections.abc import Sequence
from urllib.parse import SplitResult

from aadhpc.clients.http import KAIROSDB_PORT, HttpClient
from aadhpc.core.config import SourceConfig
from aadhpc.core.metrics import tag_filters
from aadhpc.probe.counters import Reading

_EXAMON_TAGS = {"plugin": "aad_probe", "chnl": "data"}
# Each reading is some sixty points, and this keeps a request, and the probe's memory, small.
_READINGS_A_REQUEST = 20


class KairosSink:
    """The tags that the source is read by, such as ExaMon's `org` and `cluster`, are the ones written."""

    def __init__(self, url: SplitResult, config: SourceConfig) -> None:
        self._client = HttpClient(url, config, KAIROSDB_PORT)
        self._node_tag = config.node_tag or "node"
        self._tags = _EXAMON_TAGS | {tag: values[0] for tag, values in tag_filters(config.tags).items() if values[0]}

    def write(self, readings: Sequence[Reading]) -> None:
        for first in range(0, len(readings), _READINGS_A_REQUEST):
            points = [
                {
                    "name": column.metric,
                    "timestamp": reading.milliseconds,
                    "value": total,
                    "tags": self._tags | {self._node_tag: reading.node} | dict(reading.tags + column.tags),
                }
                for reading in readings[first : first + _READINGS_A_REQUEST]
                for column, total in zip(reading.columns, reading.totals, strict=True)
            ]
            self._client.send("/api/v1/datapoints", points)
