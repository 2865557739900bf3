"""The store's schema, as the steps that build it. SQLite's `user_version` is the number of steps that a store has had.

To change the schema, append a step: one that has been released is never edited. Commands that only read do not
migrate, so their queries should also work on the earlier versions. tests/compat runs them on each release's store.
"""

import contextlib
import functools
import sqlite3

Step = tuple[str, ...]

# The first release was not atomic here, so a store of version 0 may have some of these already.
_FIRST_TABLES: Step = (
    """CREATE TABLE IF NOT EXISTS verdicts (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        run TEXT NOT NULL,
        current INTEGER NOT NULL DEFAULT 1,
        scored_at REAL NOT NULL,
        record TEXT NOT NULL,
        comment TEXT NOT NULL,
        comment_state TEXT NOT NULL DEFAULT 'pending',
        comment_note TEXT NOT NULL DEFAULT '',
        logged INTEGER NOT NULL DEFAULT 0,
        refused_since REAL,
        -- Copied from the record, to search by.
        job_id TEXT NOT NULL,
        cluster TEXT NOT NULL,
        user TEXT NOT NULL,
        account TEXT NOT NULL,
        ended REAL NOT NULL,
        verdict TEXT NOT NULL,
        score REAL,
        reason TEXT
    )""",
    "CREATE UNIQUE INDEX IF NOT EXISTS one_current_verdict ON verdicts (run) WHERE current",
    "CREATE INDEX IF NOT EXISTS not_in_log ON verdicts (id) WHERE logged < 2",
    "CREATE INDEX IF NOT EXISTS not_commented ON verdicts (id) WHERE comment_state = 'pending'",
    "CREATE INDEX IF NOT EXISTS with_score ON verdicts (id) WHERE score IS NOT NULL",
    "CREATE INDEX IF NOT EXISTS by_end ON verdicts (ended)",
    "CREATE INDEX IF NOT EXISTS by_job ON verdicts (job_id)",
    """CREATE TABLE IF NOT EXISTS attempts (
        run TEXT PRIMARY KEY,
        job_id TEXT NOT NULL,
        first_at REAL NOT NULL,
        due REAL NOT NULL,
        tries INTEGER NOT NULL,
        strikes INTEGER NOT NULL,
        newest_verdict INTEGER NOT NULL,
        error TEXT NOT NULL,
        set_aside INTEGER NOT NULL DEFAULT 0
    )""",
    "CREATE TABLE IF NOT EXISTS marks (name TEXT PRIMARY KEY, at REAL NOT NULL, note TEXT NOT NULL)",
    """CREATE TABLE IF NOT EXISTS errors (
        id INTEGER PRIMARY KEY, at REAL NOT NULL, origin TEXT NOT NULL, message TEXT NOT NULL
    )""",
    # An alert has a row for each channel, until that channel has taken it. `message` is set before the first try.
    """CREATE TABLE IF NOT EXISTS alerts (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        channel TEXT NOT NULL,
        kind TEXT NOT NULL,
        cluster TEXT NOT NULL,
        user TEXT NOT NULL,
        at REAL NOT NULL,
        message TEXT,
        tries INTEGER NOT NULL DEFAULT 0,
        record TEXT NOT NULL
    )""",
    "CREATE INDEX IF NOT EXISTS by_message ON alerts (channel, message, kind, cluster, user, at, tries)",
    """CREATE TABLE IF NOT EXISTS alert_channels (
        channel TEXT PRIMARY KEY,
        newest_verdict INTEGER NOT NULL,
        sent_at REAL,
        failures INTEGER NOT NULL DEFAULT 0,
        due REAL NOT NULL DEFAULT 0,
        error TEXT NOT NULL DEFAULT ''
    )""",
    # Running jobs that are, or have been, suspect.
    """CREATE TABLE IF NOT EXISTS watched (
        run TEXT PRIMARY KEY,
        user TEXT NOT NULL,
        at REAL NOT NULL,
        checks INTEGER NOT NULL,
        flagged INTEGER NOT NULL,
        alerted INTEGER NOT NULL
    )""",
    # The anomalies that the watch has seen lately, and when it last did.
    """CREATE TABLE IF NOT EXISTS sick_nodes (
        node TEXT NOT NULL,
        label TEXT NOT NULL,
        at REAL NOT NULL,
        alerted INTEGER NOT NULL,
        PRIMARY KEY (node, label)
    )""",
)

# The raw id is cut from `run`, because one damaged `record` would stop an index on its JSON from being built.
_INDEXES_OF_TASKS: Step = (
    """CREATE INDEX by_parent_id ON verdicts (CAST(CAST(job_id AS INTEGER) AS TEXT))
        WHERE job_id GLOB '[0-9]*[_+]*'""",
    """CREATE INDEX by_raw_id
        ON verdicts (substr(run, length(cluster) + 2, instr(substr(run, length(cluster) + 2), '/') - 1))
        WHERE job_id GLOB '[0-9]*[_+]*'""",
)

# Retention goes by each table's `at`, and erasure by its `user`.
CASES: Step = (
    """CREATE TABLE cases (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        user TEXT NOT NULL,
        known_by TEXT NOT NULL,
        subject TEXT NOT NULL,
        name TEXT NOT NULL,
        path TEXT,
        sha256 TEXT,
        opened_at REAL NOT NULL,
        state TEXT NOT NULL DEFAULT 'open',
        closed_at REAL,
        closed_by TEXT,
        closed_why TEXT
    )""",
    "CREATE UNIQUE INDEX one_open_case ON cases (subject, user) WHERE state = 'open'",
    "CREATE INDEX by_subject ON cases (subject, state)",
    """CREATE TABLE leads (
        run TEXT PRIMARY KEY,
        case_id INTEGER NOT NULL,
        user TEXT NOT NULL,
        at REAL NOT NULL,
        job_id TEXT NOT NULL,
        account TEXT NOT NULL,
        ended REAL NOT NULL,
        score REAL,
        core_hours REAL NOT NULL DEFAULT 0,
        gpu_hours REAL NOT NULL DEFAULT 0,
        signature INTEGER NOT NULL DEFAULT 0,
        remote_peer INTEGER NOT NULL DEFAULT 0,
        novelty INTEGER NOT NULL DEFAULT 0,
        label TEXT
    )""",
    "CREATE INDEX by_case ON leads (case_id, label)",
    """CREATE TABLE evidence (
        run TEXT PRIMARY KEY, user TEXT NOT NULL, at REAL NOT NULL, script INTEGER, evidence TEXT NOT NULL
    )""",
    "CREATE INDEX leads_by_age ON leads (at)",
    "CREATE INDEX evidence_by_age ON evidence (at)",
    """CREATE TABLE scripts (
        id INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT NOT NULL, at REAL NOT NULL, text TEXT NOT NULL,
        UNIQUE (user, text)
    )""",
    # Earlier verdicts do not say what ran, so each user's make one case.
    """INSERT INTO cases (user, known_by, subject, name, opened_at)
        SELECT user, 'nothing', 'earlier', 'jobs from before the upgrade', min(scored_at) FROM verdicts
        WHERE +current AND verdict = 'suspect' AND reason IS NOT 'reviewed' GROUP BY user ORDER BY min(id)""",
    """INSERT INTO leads (run, case_id, user, at, job_id, account, ended, score)
        SELECT run, (SELECT id FROM cases WHERE subject = 'earlier' AND user = verdicts.user AND state = 'open'),
            user, max(scored_at, ended), job_id, account, ended, score
        FROM verdicts WHERE +current AND verdict = 'suspect' AND reason IS NOT 'reviewed'""",
)
_RULES_AND_PROGRAMS: Step = (
    """CREATE TABLE rules (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        case_id INTEGER NOT NULL,
        user TEXT NOT NULL,
        account TEXT,
        known_by TEXT NOT NULL,
        subject TEXT NOT NULL,
        name TEXT NOT NULL,
        at REAL NOT NULL,
        reviewer TEXT NOT NULL,
        why TEXT NOT NULL,
        expires REAL NOT NULL,
        despite_signature INTEGER NOT NULL,
        withdrawn_at REAL,
        withdrawn_by TEXT
    )""",
    "CREATE INDEX rules_by_subject ON rules (subject)",
    """CREATE TABLE programs (
        subject TEXT NOT NULL, user TEXT NOT NULL, first_end REAL NOT NULL, at REAL NOT NULL,
        PRIMARY KEY (subject, user)
    ) WITHOUT ROWID""",
    "CREATE INDEX by_first_end ON programs (first_end)",
    # How large each case was, when a channel was last told of it.
    """CREATE TABLE told (
        channel TEXT NOT NULL, case_id INTEGER NOT NULL, hours REAL NOT NULL, signature INTEGER NOT NULL,
        PRIMARY KEY (channel, case_id)
    )""",
    "CREATE INDEX reviewed ON verdicts (id) WHERE reason = 'reviewed'",
)
# The totals by user are read from this index alone.
_WASTE: Step = (
    "ALTER TABLE verdicts ADD COLUMN idle_core_hours REAL",
    "ALTER TABLE verdicts ADD COLUMN idle_gpu_hours REAL",
    "ALTER TABLE verdicts ADD COLUMN unused_gib_hours REAL",
    """CREATE INDEX wasteful ON verdicts (ended, user, current, idle_core_hours, idle_gpu_hours, unused_gib_hours)
        WHERE coalesce(idle_core_hours, idle_gpu_hours, unused_gib_hours) NOT NULL""",
)
_INDEXES_FOR_REVIEW: Step = (
    "CREATE INDEX by_user ON verdicts (user, ended)",
    "CREATE INDEX suspects ON verdicts (ended) WHERE verdict = 'suspect'",
)
_PROGRAM_DAYS: Step = (
    """CREATE TABLE program_days (
        day INTEGER NOT NULL, user TEXT NOT NULL, subject TEXT NOT NULL, name TEXT NOT NULL,
        first_end REAL NOT NULL, at REAL NOT NULL,
        UNIQUE (day, user, subject)
    )""",
    "CREATE INDEX program_days_by_age ON program_days (at)",
)

STEPS = [_FIRST_TABLES, _INDEXES_OF_TASKS, CASES + _RULES_AND_PROGRAMS, _WASTE, _INDEXES_FOR_REVIEW, _PROGRAM_DAYS]

COLUMNS = 'SELECT name, type, "notnull" OR pk FROM pragma_table_info(?)'


@functools.cache
def columns_at(version: int) -> dict[str, list[tuple[str, str, bool]]]:
    """By table, the name and type of each column that a sound store has, and whether it must have a value."""
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        for statement in (statement for step in STEPS[:version] for statement in step):
            connection.execute(statement)
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {table: connection.execute(COLUMNS, (table,)).fetchall() for (table,) in tables}


def version_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def migrate(connection: sqlite3.Connection) -> None:
    """Each step is one transaction with its version, so that a crash leaves the store whole at some version."""
    connection.execute("PRAGMA journal_mode = WAL")
    for version, step in enumerate(STEPS, 1):
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            # Asked only now, because another process may have taken the step meanwhile.
            if version_of(connection) < version:
                for statement in step:
                    connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {version}")
