"""What Prometheus or KairosDB answered to a query, saved in a file."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec
import numpy as np

from aadhpc.core.archive import JOB_TAG
from aadhpc.core.errors import InputError, first_line, listing
from aadhpc.core.metrics import Metric
from aadhpc.core.series import Floats
from aadhpc.tables.reader import read_errors
from aadhpc.tables.unpacking import check_whole_expansion, open_text
from aadhpc.telemetry.files.contents import Contents
from aadhpc.telemetry.files.kinds import from_first_answer, json_kind
from aadhpc.telemetry.kairos import rest
from aadhpc.telemetry.presets import describe_exporter_metric
from aadhpc.telemetry.prometheus import api


def load_answers(path: Path, contents: Contents) -> None:
    """A file may hold several, one after another."""
    with read_errors(path):
        check_whole_expansion(path)
        with open_text(path) as file:
            text = from_first_answer(file.read()).rstrip().removesuffix("```")
    load = _load_kairosdb if (store := json_kind(path)) == "KairosDB" else _load_prometheus
    try:
        load(path, text, contents)
    except ValueError as error:
        raise InputError(f"{path} is no whole answer of {store} with samples: {first_line(error)}") from error


def _load_prometheus(path: Path, text: str, contents: Contents) -> None:
    """A function such as `rate` drops the metric's name, and the file's then serves."""
    unnamed, node_names = re.sub(r"(\.\d+)?(\.json)?(\.\w{2,3})?$", "", path.name), contents.node_names("instance")
    for answer in msgspec.json.Decoder(api.SavedAnswer).decode_lines(text):
        if answer.data is None:
            raise ValueError(answer.error or "it has no data")
        if answer.is_partial or answer.warnings:
            contents.warn("partial", f"{path} may lack samples: {listing(answer.warnings or ['it is partial'], 1)}")
        for labels, times, values in (series.samples() for series in answer.data.result):
            name = labels.pop("__name__", None)
            contents.described[name or unnamed] = describe_exporter_metric(name) if name else Metric(unnamed)
            _add(contents, name or unnamed, labels, node_names, times / 1000, values)


def _load_kairosdb(path: Path, text: str, contents: Contents) -> None:
    """KairosDB merges the streams that differ in a tag which the query did not group by."""
    answers, node_names = msgspec.json.Decoder(rest.Queries).decode_lines(text), contents.node_names()
    for result in (result for answer in answers for query in answer.queries for result in query.results):
        merged = [tag for tag, values in result.tags.items() if len(values) > 1]
        problem = f"{path} has {result.name} merged over its tag {listing(merged)}"
        if result.type == "text" or not len(pairs := result.pairs()):
            continue
        if merged:
            contents.warn(result.name, f"{problem}; to keep its streams apart, ask KairosDB for a group_by")
        # A mean over nodes or jobs could hide what one of them did.
        if (whose := contents.key("", dict.fromkeys(merged, "0"), node_names)).node == "0" or JOB_TAG in dict(
            whose.tags
        ):
            contents.left_out.setdefault(result.name, f"{problem}, which is of no use for one job")
            continue
        labels = {tag: value for tag, value in result.own_tags.items() if tag not in merged}
        for turn, (times, values) in enumerate(_in_turns(pairs) if merged else [pairs.T]):
            _add(contents, result.name, labels | dict.fromkeys(merged, f"#{turn}"), node_names, times / 1000, values)


def _in_turns(pairs: Floats) -> Iterator[Floats]:
    """The first point of each time, then the second, and so on: two cores with one value are no repeat."""
    pairs = pairs[np.argsort(pairs[:, 0], kind="stable")]
    turns = np.arange(len(pairs)) - pairs[:, 0].searchsorted(pairs[:, 0])
    return (pairs[turns == turn].T for turn in range(turns.max() + 1))


def _add(
    contents: Contents, name: str, labels: Mapping[str, str], node_names: tuple[str, ...], times: Floats, values: Floats
) -> None:
    contents.points.add([contents.key(name, labels, node_names)], np.zeros(len(times), np.int64), times, values)
