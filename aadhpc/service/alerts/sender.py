"""Sending what waits. Each channel has a thread and a connection of its own, so none can hold up anything else."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from msgspec.structs import replace

from aadhpc.core.config import Config
from aadhpc.core.errors import AadError, if_unexpected
from aadhpc.core.files import locked
from aadhpc.core.times import zone_named
from aadhpc.service.alerts.channels import deliver
from aadhpc.service.alerts.digest import raise_digest
from aadhpc.service.alerts.message import Message, escaped
from aadhpc.store.database import Database
from aadhpc.store.journal import Journal
from aadhpc.store.outbox import Outbox

_POLL_SECONDS = 1
_PAUSE_AFTER_STORE_ERROR = 30

log = logging.getLogger(__name__)


@contextmanager
def sending_alerts(config: Config) -> Iterator[None]:
    """Send alerts in the background while the block runs. A failure to send is logged and noted, never raised.

    On leaving, what waits is tried once more, for at most three times `alerts.timeout`. Groups that are still
    growing are sent too, unless another process stays behind to send them.
    """
    if not config.alerts.channels:
        yield
        return
    alerts = replace(config.alerts, written_at=config.alerts.written_at or time.time())
    senders = [_Sender(replace(config, alerts=alerts), channel) for channel in alerts.channels]
    for sender in senders:
        sender.start()
    try:
        yield
    finally:
        began = time.monotonic()
        for sender in senders:
            sender.finish(by=began + 2 * alerts.timeout)
        for sender in senders:
            sender.join(began + 3 * alerts.timeout - time.monotonic())


def send_now(config: Config) -> bool:
    """Try all that waits, with no regard for grouping or back-off. Returns whether every channel took it."""
    senders = [_Sender(config, channel) for channel in config.alerts.channels]
    with ThreadPoolExecutor(len(senders)) as threads:
        return all(list(threads.map(_Sender.send, senders)))


class _Sender(threading.Thread):
    def __init__(self, config: Config, channel: str) -> None:
        super().__init__(name=f"alerts by {channel}", daemon=True)
        self._store, self._channel, self._config = Path(config.verdicts.store), channel, config.alerts
        self._zone = zone_named(config.timezone)
        self._finishing, self._deadline = threading.Event(), math.inf

    def finish(self, by: float) -> None:
        """Make a last attempt, and begin no message after `by`."""
        self._deadline = by
        self._finishing.set()

    def run(self) -> None:
        while True:
            with self._logging_errors(), Database(self._store) as database:
                self._follow(database)
                return
            if self._finishing.wait(_PAUSE_AFTER_STORE_ERROR):
                self.send()
                return

    def send(self) -> bool:
        with self._logging_errors(), Database(self._store) as database:
            return self._send(database, patient=False, wait=True)
        return False

    def _follow(self, database: Database) -> None:
        # One sender holds `stays` until it leaves. Without that, every sweep would cut the worker's groups short.
        with ExitStack() as held:
            stays = False
            while not self._finishing.is_set():
                if not stays:
                    held.close()
                    stays = held.enter_context(self._lock("stays", wait=False))
                self._send(database, patient=True, wait=False)
                self._finishing.wait(_POLL_SECONDS)
        with self._lock("stays", wait=False) as is_last:
            pass
        self._send(database, patient=not is_last, wait=True)

    def _send(self, database: Database, *, patient: bool, wait: bool) -> bool:
        """Until nothing is left to send. Returns False if the channel failed, or another sender has it."""
        outbox = Outbox(database, self._channel, self._config)
        with self._lock("sends", wait=wait) as held:
            if not held:
                return False
            outbox.collect()
            if self._config.digest_hour is not None:
                raise_digest(database, outbox, self._config.digest_hour, self._zone)
            while time.monotonic() < self._deadline and (group := outbox.next_group(patient=patient)):
                message = Message(*group)
                try:
                    deliver(self._channel, self._config, message)
                except Exception as error:  # noqa: BLE001 - whatever it was, this message must go behind the others
                    # What a library says may hold a secret.
                    why = str(error) if isinstance(error, AadError) else f"an unexpected {type(error).__name__}"
                    state, problem = outbox.state(), f"alerts by {self._channel} are waiting: {why}"
                    outbox.note_failed(message.id, why)
                    Journal(database).note_error("alerts", problem)
                    if not (patient and state and state.error == why):
                        log.error("%s", problem)
                    return False
                outbox.note_sent(message.id)
                log.info("sent by %s: %s", self._channel, message.title(escaped))
        return True

    def _lock(self, purpose: str, *, wait: bool) -> AbstractContextManager[bool]:
        return locked(Path(f"{self._store}.{self._channel}-{purpose}.lock"), wait=wait, owned_like=self._store)

    @contextmanager
    def _logging_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            log.error("cannot send alerts by %s: %s", self._channel, error, exc_info=if_unexpected(error))
