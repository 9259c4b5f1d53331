"""What a daemon's status page says of the process that reads a dataset."""

import multiprocessing
import os
import re
import socket
import threading
import time
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


class Trainer:
    """A DataLoader's worker speaks for its parent, and cannot tell how long that waits."""

    def __init__(self, is_worker: bool) -> None:
        parent = multiprocessing.parent_process() if is_worker else None
        host = re.sub(r"[^\w.-]", "?", socket.gethostname(), flags=re.ASCII)
        self._identity = {"Streamd-Host": host, "Streamd-Pid": str(parent.pid if parent else os.getpid())}
        self._is_worker, self._measures = is_worker, False
        self._lock = threading.Lock()
        self._waited = 0.0  # since the last request
        self._since: float | None = None

    def wait(self, batch: "Future[T]") -> T:
        """Returns a batch to the loop, and notes how long that was held up."""
        self._lap(True)
        try:
            return batch.result()
        finally:
            self._lap(False)

    def _lap(self, is_waiting: bool) -> None:
        with self._lock:
            self._add_up()
            self._since = time.monotonic() if is_waiting else None
            self._measures = not self._is_worker

    def _add_up(self) -> None:
        if self._since is not None:
            now = time.monotonic()
            self._waited, self._since = self._waited + now - self._since, now

    def headers(self) -> dict[str, str]:
        """Returns those of the next request."""
        with self._lock:
            self._add_up()
            waited, self._waited = self._waited, 0.0
        return self._identity | ({"Streamd-Waited-Us": str(int(waited * 1e6))} if self._measures else {})
