"""The messages that wait for a reader."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from nats.aio.msg import Msg

from ._flows import Flow
from ._message import Message
from ._safetensors import MessageError

MAX_WAITING = 1 << 18
MAX_WAITING_BYTES = 1 << 30
RESULTS_LIFETIME = 30.0


@dataclass(slots=True)
class Entry:
    subject: str
    content: Msg | Message | MessageError  # the first has yet to be read
    size: int
    flow: Flow | None = None
    arrived: float = field(default_factory=time.monotonic)


class Backlog:
    """Has the newest frame of each subject, and everything else in order. It tells of each entry that it drops."""

    def __init__(self, on_replaced: Callable[[], None], on_lost: Callable[[Entry], None]) -> None:
        self._on_replaced, self._on_lost = on_replaced, on_lost
        self._newest: dict[tuple[str, bool], Entry] = {}  # subjects take turns in this order
        # When there is no room, these give way in this order. Only the first grows too old.
        self.results: deque[Entry] = deque()
        self.events: deque[Entry] = deque()
        self.files: deque[Entry] = deque()
        self._count = self._bytes = 0
        self._took_newest = False

    def __len__(self) -> int:
        return self._count

    def replace(self, entry: Entry, is_pinned: bool) -> None:
        """Adds the newest of a subject. One that is pinned does not give way to the next."""
        key = (entry.subject, is_pinned)
        if key in self._newest:
            self._forget(self._newest[key])
            self._on_replaced()
        self._newest[key] = entry
        self._note(entry)

    def append(self, queue: deque[Entry], entry: Entry) -> None:
        queue.append(entry)
        self._note(entry)

    def take(self) -> Entry | None:
        """Frames and the rest take turns, so that a long queue starves no camera."""
        self._trim()
        queues = [queue for queue in (self.results, self.events, self.files) if queue]
        self._took_newest = bool(self._newest) and not (queues and self._took_newest)
        if self._took_newest:
            return self._take_newest()
        if queues:
            return self._forget(min(queues, key=lambda queue: queue[0].arrived).popleft())
        return None

    def clear(self) -> None:
        for each in (self._newest, self.results, self.events, self.files):
            each.clear()
        self._count = self._bytes = 0

    def _take_newest(self) -> Entry:
        return self._forget(self._newest.pop(next(iter(self._newest))))

    def _note(self, entry: Entry) -> None:
        self._count += 1
        self._bytes += entry.size
        self._trim()

    def _forget(self, entry: Entry) -> Entry:
        self._count -= 1
        self._bytes -= entry.size
        return entry

    def _trim(self) -> None:
        while self.results and time.monotonic() - self.results[0].arrived > RESULTS_LIFETIME:
            self._on_lost(self._forget(self.results.popleft()))
        while self._count > MAX_WAITING or (self._count > 1 and self._bytes > MAX_WAITING_BYTES):
            if queue := self.results or self.events or self.files:
                self._on_lost(self._forget(queue.popleft()))
            else:
                self._take_newest()
                self._on_replaced()
