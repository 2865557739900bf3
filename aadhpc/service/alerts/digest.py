"""The morning's list of open cases."""

import time
from datetime import datetime

from aadhpc.core.times import Zone
from aadhpc.review.cases import as_record, ranked
from aadhpc.store.cases import Cases
from aadhpc.store.database import Database
from aadhpc.store.outbox import Outbox


def raise_digest(database: Database, outbox: Outbox, hour: int, zone: Zone) -> None:
    """Once a day, at the first look from that hour on. With no open case, nothing is sent."""
    now = datetime.fromtimestamp(time.time(), zone)
    if now.hour >= hour and outbox.last_digest() != (day := now.date().isoformat()):
        outbox.add_digest(day, list(map(as_record, ranked(Cases(database).find()))))
