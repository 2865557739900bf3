"""Finding stored verdicts."""

import json
from dataclasses import dataclass

_ANY_OF = "IN (SELECT value FROM json_each(?))"
# As in sacct, a task or component also goes by its parent's id and by its raw id. These three expressions must
# be those of the indexes in migrations.py, or SQLite reads the whole table.
_IS_TASK = "job_id GLOB '[0-9]*[_+]*'"
_PARENT_ID = "CAST(CAST(job_id AS INTEGER) AS TEXT)"
_RAW_ID = "substr(run, length(cluster) + 2, instr(substr(run, length(cluster) + 2), '/') - 1)"
_BY_JOB = f"""id IN (
    SELECT id FROM verdicts WHERE job_id {_ANY_OF}
    UNION ALL SELECT id FROM verdicts WHERE {_IS_TASK} AND {_PARENT_ID} {_ANY_OF}
    UNION ALL SELECT id FROM verdicts WHERE {_IS_TASK} AND {_RAW_ID} {_ANY_OF}
)"""


def has_finding(kind: str) -> str:
    """A condition on a verdict, for a `kind` that is SQL. Quotes within a value are escaped, so only a key matches."""
    return f"""instr(record, '"kind": "' || {kind} || '"')"""


@dataclass(frozen=True)
class Search:
    """A verdict must pass every filter that is set. Its job must have ended in [since, until)."""

    since: float | None = None
    until: float | None = None
    job_ids: tuple[str, ...] = ()
    users: tuple[str, ...] = ()
    accounts: tuple[str, ...] = ()
    clusters: tuple[str, ...] = ()
    verdicts: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    min_score: float | None = None
    max_score: float | None = None
    with_superseded: bool = False
    findings: tuple[str, ...] = ()

    def as_sql(self) -> tuple[str, list[object]]:
        """A condition on the table of verdicts, and the values for its placeholders."""
        bounds = {
            "ended >= ?": self.since,
            "ended < ?": self.until,
            "score >= ?": self.min_score,
            "score <= ?": self.max_score,
        }
        choices = {
            _BY_JOB: self.job_ids,
            f"user {_ANY_OF}": self.users,
            f"account {_ANY_OF}": self.accounts,
            f"cluster {_ANY_OF}": self.clusters,
            f"verdict {_ANY_OF}": self.verdicts,
            f"reason {_ANY_OF}": self.reasons,
            f"EXISTS (SELECT 1 FROM json_each(?) WHERE {has_finding('value')})": self.findings,
        }
        tests: dict[str, object] = {test: bound for test, bound in bounds.items() if bound is not None}
        tests |= {test: json.dumps(names) for test, names in choices.items() if names}
        # SQLite uses the index of suspects only if it reads that very condition.
        of_index = ["verdict = 'suspect'"] * (set(self.verdicts) == {"suspect"})
        condition = " AND ".join(["1" if self.with_superseded else "+current", *of_index, *tests])
        return condition, [value for test, value in tests.items() for _ in range(test.count("?"))]
