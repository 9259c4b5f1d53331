"""Tells daemons, one after the other, when a worker is about to be free."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from nats.aio.msg import Msg

from ._inbox import is_inbox

# How long before it is free a worker asks for more, which is time to make a tensor and send it.
LEAD = 0.03
MAX_ROOM = 16
MAX_DAEMONS = 256

Send = Callable[[str, bytes, dict[str, str], str], Awaitable[None]]


class Readiness:
    """Knows a daemon by the subject on which it hears from workers. A request through the queue group has none."""

    def __init__(self, send: Send) -> None:
        self.subject = ""  # on which this worker alone listens, once it has connected
        self._send = send
        self._held: list[str] = []  # the daemon of each request that has not been answered
        self._waiting: list[str] = []  # the daemons that have called or sent since they last heard
        self._mapped: set[str] = set()  # the daemons whose shared memory it can read
        self._told = ""  # the daemon that was the last to hear
        self._unused = 0  # of the room that this one heard of
        self._took = 0.0
        self._started: float | None = None
        self._timer: asyncio.Task[None] | None = None

    def _daemon_of(self, request: Msg) -> str:
        return request.reply.rpartition(".")[0] + ".ready" if request.subject == self.subject else ""

    def _enlist(self, daemon: str) -> None:
        if is_inbox(daemon) and len(self._waiting) < MAX_DAEMONS and daemon not in self._waiting:
            self._waiting.append(daemon)

    async def called(self, call: Msg) -> None:
        self._unused = 0
        self._enlist(call.reply)
        await self._offer()

    def received(self, request: Msg, can_map: bool | None) -> None:
        """can_map is about the ring that the request names, if it does."""
        daemon = self._daemon_of(request)
        self._held.append(daemon)
        self._enlist(daemon)
        self._unused -= 1
        if can_map is not None and can_map != (daemon in self._mapped):
            if len(self._mapped) > MAX_DAEMONS:  # those that still live name a ring again
                self._mapped = {daemon} & self._mapped
            self._mapped ^= {daemon}
            self._unused = 0

    def begin(self) -> None:
        self._started = time.monotonic()
        if self._took > LEAD:
            self._offer_after(self._took - LEAD)

    async def end(self, answered: bool) -> None:
        """Ends the oldest request. One that has failed or is skipped says nothing of how long the next will take."""
        if answered and self._started is not None:
            took = time.monotonic() - self._started
            self._took = max(took, (self._took + took) / 2)  # one quick answer must not bring a crowd of requests
        self._started = None
        del self._held[0]
        await self._offer()

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _room(self) -> int:
        """Returns how many more requests could be begun within LEAD."""
        if not self._took:
            return 1 - len(self._held)
        queued, left = len(self._held), 0.0
        if self._started is not None:
            queued -= 1
            left = self._took - (time.monotonic() - self._started)
        is_hung = left < -self._took - LEAD
        if is_hung or left > LEAD:
            return 0
        return min(int((LEAD - max(left, 0)) / self._took) + 1, MAX_ROOM) - queued

    async def _offer(self) -> None:
        room = self._room()
        if room <= 0 or not self._waiting:
            return
        daemon = self._waiting.pop(0)
        if daemon == self._told and not self._waiting and room // 2 < self._unused <= room:
            return  # what it has heard is still good enough
        self._told, self._unused = daemon, room
        if self._waiting and self._started is None:
            self._offer_after(LEAD)  # in case this one has nothing to send
        headers = {"Streamd-Room": str(room), "Streamd-Held": str(self._held.count(daemon))}
        if daemon in self._mapped:
            headers["Streamd-Maps"] = "1"
        await self._send(daemon, b"", headers, self.subject)

    def _offer_after(self, seconds: float) -> None:
        async def wait() -> None:
            await asyncio.sleep(seconds + 0.001)  # an event loop may wake a little early
            self._timer = None
            await self._offer()

        self.close()
        self._timer = asyncio.create_task(wait())
