"""The allow rules and the erasures, in a file beside the log. A rebuild needs them, and no verdict says them."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from aadhpc.core.drafts import draft_for
from aadhpc.core.errors import InputError
from aadhpc.core.files import give_to_owner_of, is_unmade, sync
from aadhpc.core.manifest import read_manifest
from aadhpc.store.database import Database
from aadhpc.store.programs import StoredRule, rules

VERSION = 1

log = logging.getLogger(__name__)


class Ledger(Struct, frozen=True):
    """`erasures` has the time of each one, by the name of its mark in the store."""

    version: int = VERSION
    rules: tuple[StoredRule, ...] = ()
    erasures: dict[str, float] = {}


def erasure_mark(user: str) -> str:
    return f"erased {hashlib.sha256(user.encode()).hexdigest()}"


def ledger_path(verdict_log: Path) -> Path:
    """No pattern for the log or its rotated files matches it."""
    return verdict_log.with_name(f"rules-of-{verdict_log.stem}.json")


def read_ledger(verdict_log: Path) -> Ledger:
    if is_unmade(path := ledger_path(verdict_log)):
        return Ledger()
    return read_manifest(path, Ledger, newest=VERSION, what="ledger", fix="remove it, and the store's is written anew")


def ledger_of(store: Database) -> Ledger:
    erasures = store.select_all("SELECT name, at FROM marks WHERE name GLOB 'erased *'")
    its = (rule._replace(despite_signature=bool(rule.despite_signature)) for rule in rules(store))
    return Ledger(VERSION, tuple(its), dict(erasures))


def merged_rules(*sources: Iterable[StoredRule]) -> tuple[StoredRule, ...]:
    """A rule changes only by being withdrawn. So the first source's stands, with any other's withdrawal."""
    by_id: dict[int, list[StoredRule]] = defaultdict(list)
    for rule in (rule for source in sources for rule in source):
        its = by_id[rule.id]
        # Two stores may have given out one id, and damage may have changed one time.
        place = next((n for n, one in enumerate(its) if one.at == rule.at or one._replace(at=rule.at) == rule), None)
        if place is None:
            its.append(rule)
        elif rule.withdrawn_at and not its[place].withdrawn_at:
            its[place] = its[place]._replace(withdrawn_at=rule.withdrawn_at, withdrawn_by=rule.withdrawn_by)
    return tuple(rule for its in by_id.values() for rule in its)


def update_ledger(store: Database, verdict_log: Path, drop: Callable[[StoredRule], bool] = lambda rule: False) -> None:
    """What the store lacks stays, since it may have lost it. The caller holds the store's lock."""
    earlier, own = read_ledger(verdict_log), ledger_of(store)
    kept = tuple(rule for rule in merged_rules(earlier.rules, own.rules) if not drop(rule))
    if (ledger := Ledger(VERSION, kept, earlier.erasures | own.erasures)) != earlier:
        write_ledger(ledger, verdict_log, store.path)


def save_rules(store: Database, verdict_log: Path) -> None:
    """After a person's decision, which stands even if this fails."""
    try:
        with store.exclusive():
            update_ledger(store, verdict_log)
    except (InputError, OSError) as error:
        log.warning("that is stored, but not yet beside the log: %s", error)


def write_ledger(ledger: Ledger, verdict_log: Path, owned_like: Path) -> None:
    path = ledger_path(verdict_log)
    path.parent.mkdir(mode=0o750, parents=True, exist_ok=True)
    with draft_for(path, 0o600) as draft:
        with draft.open("wb") as file:
            give_to_owner_of(owned_like, file.fileno())
            file.write(msgspec.json.encode(ledger) + b"\n")
        sync(draft)
        draft.replace(path)
        sync(path.parent)
