"""Sorts what arrives for a subscription into its backlog, and counts what is missing."""

import asyncio
import time
from collections.abc import Callable

from nats.aio.msg import Msg

from ._backlog import Backlog, Entry
from ._connection import BODY, ERROR, SHARED, Connection, header
from ._flows import FLOW, MAX_EXPIRED, READERS, Flow, Flows
from ._positions import Histories, Position, number
from ._safetensors import MessageError
from ._shared import ExpiredError

RUN, SEQ = "Streamd-Run", "Streamd-Seq"
KEPT = ("detections", "events")  # the kinds of which a slow reader gets all


class Receiver:
    def __init__(self, connection: Connection, queue: str, newest: bool, wake: Callable[[], None]) -> None:
        self.skipped = 0
        self.is_awaited = False  # the loop is waiting for a message
        self.histories = Histories()
        self.backlog = Backlog(self.skip, self._drop)
        self.flows = Flows(connection, queue)
        # Bodies are fetched under it, and several NATS subscriptions bring one file's messages.
        self.order = asyncio.Lock()
        self._connection, self._newest, self._wake = connection, newest, wake
        self._sees_all = not queue  # the gaps of a queue group's member are the others' messages

    def skip(self, count: int = 1) -> None:
        self.skipped += count

    def lose(self, count: int, subject: str, cause: str) -> None:
        """Skips messages that the reader should have had."""
        self.skip(count)
        if count:
            self._connection.warn(f"results are being lost, since {cause}: %d on %s", count, subject)

    def _drop(self, entry: Entry) -> None:
        if entry.flow:
            entry.flow.waiting -= 1
        self.lose(1, entry.subject, "the loop is too far behind")

    async def receive(self, message: Msg, kind: str) -> None:
        seq = number(message, SEQ)
        is_kept = not self._newest and (kind in KEPT or bool(header(message, FLOW)))
        if is_kept:
            async with self.order:
                await self._keep(message, kind, seq)
        elif self._admit(message, seq, is_kept):
            # A file's first two frames can come together, and a loop that waits for them is not slow.
            self.backlog.replace(Entry(message.subject, message, len(message.data)), seq == 0 and self.is_awaited)
        self._wake()

    def _position(self, message: Msg, subject: str, seq: int) -> Position:
        return self.histories[subject].position(header(message, RUN), seq)

    def _admit(self, message: Msg, seq: int | None, is_kept: bool) -> bool:
        """Counts the gap before a message, and returns whether it is to be delivered."""
        missing = 0
        if seq is not None and self._sees_all:
            position = self._position(message, message.subject, seq)
            if header(message, RUN) and seq + 1 == position.next:  # a file sends a message again whose receipt was lost
                return False
            missing = position.advance(seq)
        if is_kept:
            self.lose(missing, message.subject, "they never arrived")
        else:
            self.skip(missing)
        if self.histories[message.subject].is_superseded(message):
            self.skip()
            return False
        return True

    async def _keep(self, message: Msg, kind: str, seq: int | None) -> None:
        if seq is not None and (flow := await self._join(message, message.subject, seq)):
            await self._receive_of_file(message, seq, flow)
        elif not self._admit(message, seq, is_kept=True):
            pass
        elif entry := await self._secure(message):
            self.backlog.append(self.backlog.events if kind == "events" else self.backlog.results, entry)
        else:
            self.lose(1, message.subject, "their bodies had expired")

    async def _secure(self, message: Msg) -> Entry | None:
        """Gets a body that would expire while it waits. Returns None if it has already."""
        if not header(message, BODY):
            return Entry(message.subject, message, len(message.data))
        try:
            content = await self._connection.read(message)
        except ExpiredError:
            return None
        except MessageError as error:
            return Entry(message.subject, error, 0)
        return Entry(message.subject, content, sum(each.nbytes for each in content.tensors.values()))

    async def _join(self, message: Msg, subject: str, seq: int) -> Flow | None:
        if not (address := header(message, FLOW)):
            return None
        position = self._position(message, subject, seq) if self._sees_all else Position(0)
        return await self.flows.join(address, subject, position)

    async def _receive_of_file(self, message: Msg, seq: int, flow: Flow) -> None:
        """The daemon still has a message that is missing or has expired, so it is asked for, and those after it."""
        flow.received = flow.heard = time.monotonic()
        flow.seen = max(flow.seen, seq + 1)
        if self._sees_all and seq < flow.position.next:
            return
        follows_gap = self._sees_all and seq > flow.position.next
        entry = None if follows_gap and flow.may_ask() else await self._secure(message)
        if entry or not flow.may_ask():
            self._keep_of_file(message, seq, flow, entry)
            await self.flows.report(flow)
        elif self._sees_all and not flow.is_repairing:
            flow.is_repairing = True
            await self.flows.report(flow, asks=True)

    def _keep_of_file(self, message: Msg, seq: int, flow: Flow, entry: Entry | None) -> None:
        is_wanted = self._admit(message, seq, is_kept=True)
        flow.position.next = seq + 1
        if is_wanted and entry:
            entry.flow, flow.expired = flow, 0
            flow.waiting += 1
            self.backlog.append(self.backlog.files, entry)
            self.flows.size_window(flow, entry.size, header(message, BODY) in SHARED)
        elif is_wanted:
            self.lose(1, flow.subject, "their bodies had expired")

    async def receive_call(self, call: Msg) -> None:
        subject = call.subject.removeprefix(READERS)
        if self._newest:
            await self.flows.decline(header(call, FLOW), subject)
        elif (seq := number(call, SEQ)) is not None:
            await self._join(call, subject, seq)

    async def receive_answer(self, answer: Msg) -> None:
        async with self.order:
            flow = self.flows.known.get(header(answer, FLOW))
            if not flow:
                return
            has_ended = bool(header(answer, ERROR))
            flow.is_answered = True
            if not has_ended:
                flow.heard = time.monotonic()
            if (seq := number(answer, SEQ)) is not None:
                await self._receive_again(answer, seq, flow)
            elif flow.is_repairing:
                await self._end_repair(flow, number(answer, "Streamd-Sent"))
            if has_ended and not flow.was_away:  # or else its event may be missing, which the heartbeat finds out
                self.flows.known.pop(flow.address, None)
        self._wake()

    async def _receive_again(self, message: Msg, seq: int, flow: Flow) -> None:
        """An answer can overtake messages that have arrived, and must not make a gap of them."""
        overtakes = seq > max(flow.seen, flow.position.next) and not flow.is_idle()
        if self._sees_all and overtakes:
            return
        if not self._sees_all or seq >= flow.position.next:
            flow.is_repairing = True
            message.subject = flow.subject
            entry = await self._secure(message)
            if not entry and flow.expired < MAX_EXPIRED:  # the daemon still has it, and the next heartbeat asks again
                flow.expired += 1
                return
            self._keep_of_file(message, seq, flow, entry)
        await self.flows.report(flow, asks=flow.is_repairing)

    async def _end_repair(self, flow: Flow, sent: int | None) -> None:
        """The daemon has nothing more of what it had sent when it answered."""
        gone = flow.seen if sent is None else min(sent, flow.seen)
        if self._sees_all and gone > flow.position.next:
            self.lose(gone - flow.position.next, flow.subject, "the file did not wait")
            flow.position.next = gone
        flow.is_repairing = self._sees_all and flow.position.next < flow.seen
        await self.flows.report(flow)
