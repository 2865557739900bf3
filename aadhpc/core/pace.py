"""A bound on how often a server is asked."""

import threading
import time


class Pace:
    """Shared by threads. With no rate, nobody waits."""

    def __init__(self, calls_a_second: float | None) -> None:
        self._interval = 1 / calls_a_second if calls_a_second else 0
        self._next = 0.0
        self._lock = threading.Lock()

    def wait(self) -> None:
        with self._lock:
            now = time.monotonic()
            turn = max(self._next, now)
            self._next = turn + self._interval
        if turn > now:
            time.sleep(turn - now)
