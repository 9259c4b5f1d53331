"""A reader's reports to the files that wait for it."""

import asyncio
import contextlib
import json
import re
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import nats.errors

from ._connection import Connection
from ._positions import Position

FLOW = "Streamd-Flow"
READERS = "_INBOX.readers."
HEARTBEAT = 1.0
# A daemon that has not answered for so long is taken to have died.
MAX_SILENCE = 600.0
# A file goes on without a reader that is away for so long. If it then stays silent, it has ended meanwhile.
MAX_ABSENCE, MAX_SILENCE_AFTER = 15.0, 10.0
MAX_FLOWS = 1 << 16
# After so many answers in a row whose bodies had expired, the reader is taken to be unable to fetch them.
MAX_EXPIRED = 16
# All files together may be so many bytes ahead of the loop, which keeps a server from cutting the reader off.
AHEAD_BYTES = 32 << 20
MIN_AHEAD, MAX_AHEAD = 2, 1024
SHARED_AHEAD = 3  # each holds a slot
QUEUE_AHEAD = 8  # another member may be free sooner


def is_flow_of(address: str, subject: str) -> bool:
    """A message cannot have reports sent anywhere but below its own prefix's bodies."""
    match = re.fullmatch(r"((?:[\w-]+\.)+?)bodies(\.[\w-]+)+", address, re.ASCII)
    return match is not None and subject.startswith(match[1])


@dataclass(eq=False)
class Flow:
    """One run of a file on one subject."""

    address: str
    subject: str
    position: Position
    window: int = MIN_AHEAD
    waiting: int = 0  # in the backlog
    room: int = 0  # as last reported
    seen: int = 0  # follows the highest seq that has come, in order or not
    expired: int = 0  # answers, since the last body that it got
    is_answered: bool = False  # the daemon gets our reports
    is_repairing: bool = False  # it asks for what it has missed, and wants nothing new
    was_away: bool = False  # the reader was, for longer than a file waits
    joined: float = field(default_factory=time.monotonic)
    received: float = field(default_factory=time.monotonic)  # the last message that was not asked for
    heard: float = field(default_factory=time.monotonic)  # that, or an answer

    def may_ask(self) -> bool:
        """False for a reader whose reports go unheard, as without the permission to publish."""
        return self.is_answered or time.monotonic() - self.joined < 2 * HEARTBEAT

    def is_idle(self) -> bool:
        return time.monotonic() - self.received >= HEARTBEAT


class Flows:
    def __init__(self, connection: Connection, queue: str) -> None:
        self.inbox = ""
        self.known: dict[str, Flow] = {}
        self._connection, self._queue = connection, queue
        self._reader = secrets.token_hex(12)

    async def join(self, address: str, subject: str, position: Position) -> Flow | None:
        """Returns the flow at an address, to which it reports from now on."""
        if address not in self.known and is_flow_of(address, subject) and len(self.known) < MAX_FLOWS:
            self.known[address] = Flow(address, subject, position)
            await self.report(self.known[address], asks=True)
        return self.known.get(address)

    async def decline(self, address: str, subject: str) -> None:
        """Answers a call, so that the file does not wait for an answer."""
        if is_flow_of(address, subject):
            await self._send(address, {"reader": self._reader, "leave": True})

    def size_window(self, flow: Flow, size: int, is_shared: bool) -> None:
        most = SHARED_AHEAD if is_shared else QUEUE_AHEAD if self._queue else MAX_AHEAD
        flow.window = min(max(AHEAD_BYTES // (len(self.known) * size + 1), MIN_AHEAD), most)

    async def note_taken(self, flow: Flow) -> None:
        flow.waiting -= 1
        if flow.room <= flow.window // 2 and flow.address in self.known:
            await self.report(flow)

    async def report(self, flow: Flow, asks: bool = False, leaves: bool = False) -> None:
        """With asks, the daemon answers: with the first message that is missing here, if there is one."""
        flow.room = 0 if flow.is_repairing else max(flow.window - flow.waiting, 0)
        report = {"reader": self._reader, "queue": self._queue, "next": flow.position.next, "room": flow.room}
        await self._send(flow.address, report | {"leave": leaves}, self.inbox if asks else "")

    async def _send(self, address: str, report: dict[str, object], reply: str = "") -> None:
        if self._connection.nats.is_connected:
            with contextlib.suppress(nats.errors.Error):  # the next heartbeat says it again
                await self._connection.nats.publish(address, json.dumps(report).encode(), reply)

    async def beat(self, on_abandoned: Callable[[str], None]) -> None:
        """Reports for ever, and tells of each subject whose file has ended while the reader was away."""
        beaten = reported = time.monotonic()
        while True:
            await asyncio.sleep(HEARTBEAT)
            now, is_connected = time.monotonic(), self._connection.nats.is_connected
            is_awake = is_connected or now - beaten >= MAX_ABSENCE  # a thawed reader may have no server left
            is_back = is_awake and now - reported >= MAX_ABSENCE
            beaten, reported = now, now if is_awake else reported
            for flow in list(self.known.values()):
                flow.was_away |= is_back
                if is_back or not (is_connected or flow.was_away):
                    flow.heard = now
                elif now - flow.heard > (MAX_SILENCE_AFTER if flow.was_away else MAX_SILENCE):
                    self.known.pop(flow.address, None)
                    if flow.was_away and not self._has_successor(flow):
                        on_abandoned(flow.subject)
                else:
                    await self.report(flow, asks=flow.is_idle() or flow.is_repairing or not flow.is_answered)

    def _has_successor(self, flow: Flow) -> bool:
        return any(other.subject == flow.subject and other.joined > flow.joined for other in self.known.values())

    async def leave(self) -> None:
        while self.known:
            await self.report(self.known.popitem()[1], leaves=True)
