"""A subscription that a slow reader never falls behind."""

import asyncio
import time
from collections import deque
from typing import Any

from nats.aio.msg import Msg

from ._connection import Connection
from ._message import Message
from ._shared import ExpiredError

MAX_WAITING = 8192
MAX_WAITING_BYTES = 1 << 30
MAX_SUBJECTS = 1 << 17
# Detections come in bursts, and a reader that keeps up should see them all.
DETECTIONS_GRACE = 0.25


class Subscription:
    """Passes over a message once a newer one of its subject has come; detections only after a quarter second."""

    def __init__(self, connection: Connection, subject: str, queue: str, timeout: float | None) -> None:
        self.skipped = 0
        """How many messages were passed over or had expired: not asked for in time, or from a stream's old owner."""
        self._connection, self._subject, self._queue, self._timeout = connection, subject, queue, timeout
        self._waiting: dict[str, deque[tuple[float, Msg]]] = {}  # subjects take turns in this order
        self._count = self._bytes = 0
        self._leases: dict[str, int] = {}  # the newest on each subject
        self._changed = asyncio.Event()
        connection.on_closed = self._changed.set
        self._opening: asyncio.Task[None] | None = None
        self._closed = False

    async def __aenter__(self) -> "Subscription":
        try:
            await self._connect()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __aiter__(self) -> "Subscription":
        return self

    async def __anext__(self) -> Message:
        await self._connect()
        await self._connection.catch_up()
        try:
            return await asyncio.wait_for(self._next(), self._timeout)
        except asyncio.TimeoutError:
            raise TimeoutError(f"nothing came on {self._subject} within {self._timeout} s") from None

    async def close(self) -> None:
        self._closed = True
        self._changed.set()
        if self._opening:
            self._opening.cancel()
        await self._connection.close()

    async def _connect(self) -> None:
        """Connecting goes on when one wait for it is given up."""
        if self._closed:
            return
        self._opening = self._opening or asyncio.create_task(self._open())
        if not self._opening.done():
            await asyncio.wait([self._opening], timeout=self._timeout)
        if not self._opening.done():
            raise TimeoutError(f"NATS could not be reached within {self._timeout} s")
        if not self._closed:
            self._opening.result()

    async def _open(self) -> None:
        await self._connection.open()
        await self._connection.nats.subscribe(self._subject, self._queue, self._receive)
        await self._connection.confirm()

    def _is_superseded(self, message: Msg) -> bool:
        """Whether it is from a daemon of a cluster whose stream another has taken over."""
        text = (message.headers or {}).get("Streamd-Lease", "")
        if not text.isdecimal() or len(text) > 20:
            return False
        lease, newest = int(text), self._leases.get(message.subject, 0)
        if newest or len(self._leases) < MAX_SUBJECTS:
            self._leases[message.subject] = max(lease, newest)
        return lease < newest

    async def _receive(self, message: Msg) -> None:
        if self._is_superseded(message):
            self.skipped += 1
            return
        if self._count >= MAX_WAITING or self._bytes >= MAX_WAITING_BYTES:
            self.skipped += 1
            if message.subject not in self._waiting:
                return
            self._shift(self._waiting[message.subject])
        queue = self._waiting.setdefault(message.subject, deque())
        queue.append((time.monotonic(), message))
        self._count, self._bytes = self._count + 1, self._bytes + len(message.data)
        self._freshen(message.subject, queue)
        self._changed.set()

    def _shift(self, queue: deque[tuple[float, Msg]]) -> Msg:
        _, message = queue.popleft()
        self._count, self._bytes = self._count - 1, self._bytes - len(message.data)
        return message

    def _freshen(self, subject: str, queue: deque[tuple[float, Msg]]) -> None:
        stale = time.monotonic() - (DETECTIONS_GRACE if ".detections." in subject else 0)
        while len(queue) > 1 and queue[0][0] <= stale:
            self._shift(queue)
            self.skipped += 1

    async def _next(self) -> Message:
        while not self._closed:
            if not self._waiting:
                self._connection.check()
                self._changed.clear()
                await self._changed.wait()
                continue
            subject = next(iter(self._waiting))
            queue = self._waiting.pop(subject)
            self._freshen(subject, queue)
            message = self._shift(queue)
            if queue:
                self._waiting[subject] = queue
            try:
                return await self._connection.read(message)
            except ExpiredError:
                self.skipped += 1
        raise StopAsyncIteration


def subscribe(
    subject: str,
    *,
    url: str | None = None,
    prefix: str = "streamd",
    queue: str = "",
    timeout: float | None = None,
    **options: Any,
) -> Subscription:
    """As streamd_client.subscribe, for `async for` and `async with`, either of which connects."""
    whole = subject if subject.startswith(prefix + ".") else f"{prefix}.{subject}"
    return Subscription(Connection(url, options), whole, queue, timeout)
