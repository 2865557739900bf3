"""The suggested metrics as the `series` section of aadhpc.yaml."""

import math
from collections import defaultdict
from collections.abc import Sequence

import msgspec
import yaml
from msgspec.structs import replace

from aadhpc.core.metrics import Metric
from aadhpc.training.metrics.ranking import Ranking, Suggestion

# Comments line up, unless a long entry would push them all off the screen.
_WIDEST_ALIGNED = 64


def configuration_block(ranking: Ranking) -> str:
    by_name = defaultdict(list)
    for suggestion in ranking.suggestions:
        by_name[suggestion.metric.name].append(suggestion)
    entries = {_entry(_narrowed(same)): "; ".join(map(_reason, same)) for same in by_name.values()}
    width = max((len(entry) for entry in entries if len(entry) <= _WIDEST_ALIGNED), default=0)
    explained = sum(suggestion.share for suggestion in ranking.suggestions)
    lines = [
        f"# For aadhpc.yaml: {len(ranking.suggestions)} of {len(ranking.features)} metrics, "
        f"explaining {explained:.1%} of the variance of all.",
        "series:",
        f"  step: {ranking.spec.step:g}",
        *([f"  max_gap: {ranking.spec.max_gap:g}"] if ranking.spec.max_gap else []),
        "  metrics:",
        *(f"    - {entry:{width}}  # {reason}" for entry, reason in entries.items()),
    ]
    return "\n".join(lines) + "\n"


def _narrowed(same: Sequence[Suggestion]) -> Metric:
    """A metric may be listed only once, so two of its parts, such as CORE and PROC, become a `split`."""
    metric = same[0].metric
    tags, split = dict(metric.tags), dict(metric.split)
    for tag in same[0].feature.tags:
        values = tuple(sorted({suggestion.feature.tags[tag] for suggestion in same}))
        if len(values) > 1:
            split[tag] = values
        else:
            tags[tag] = values[0]
            del split[tag]
    return replace(metric, tags=tags, split=split)


def _entry(metric: Metric) -> str:
    """One line, with the defaults left out. Double quotes are the only style that escapes control codes."""
    fields = msgspec.json.decode(msgspec.json.encode(metric))
    if metric.kind == "gauge":
        fields.pop("kind", None)
    style = None if all(text.isprintable() for text in (metric.name, metric.query or "")) else '"'
    return yaml.safe_dump(
        fields, default_flow_style=True, default_style=style, sort_keys=False, allow_unicode=True, width=math.inf
    ).strip()


def _reason(suggestion: Suggestion) -> str:
    reason = f"adds {suggestion.share:.1%}, PC{suggestion.component + 1}"
    if (siblings := len({metric.name for metric in suggestion.feature.members})) > 1:
        reason += f", stands for {siblings} siblings (r = {suggestion.likeness:.2f})"
    return reason
