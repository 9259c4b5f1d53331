"""A subscription: the newest of a camera's frames, and everything else in order."""

import asyncio
import contextlib
import functools
from collections.abc import Callable, Iterable
from typing import Any

from nats.aio.msg import Msg

from ._backlog import Entry
from ._connection import Connection, header, log
from ._durable import Durable, check_durable
from ._ending import Ending
from ._event import parse_event
from ._flows import READERS
from ._message import Message
from ._receiver import KEPT, Receiver
from ._safetensors import MessageError
from ._shared import ExpiredError
from ._subjects import KINDS, OTHER_KINDS, complete, matches, split

HINT_AFTER = 15.0  # seconds without a first message, which may mean that the subject is wrong


class Subscription:
    """An asynchronous iterator over messages."""

    def __init__(
        self,
        connection: Connection,
        patterns: list[str],
        *,
        prefix: str,
        queue: str,
        timeout: float | None,
        newest: bool,
        until_end: bool,
        durable: str | None,
    ) -> None:
        self._connection, self._patterns, self._prefix = connection, patterns, prefix
        self._queue, self._timeout = queue, timeout
        self._changed = asyncio.Event()
        self.on_change: Callable[[], None] = lambda: None
        connection.nats.on_closed = self._wake
        self._receiver = Receiver(connection, queue, newest, self._wake)
        # Otherwise it hands out everything in order, and has no need to know what has piled up in the socket.
        self._must_be_current = newest or until_end or any(split(each, prefix).kind not in KEPT for each in patterns)
        self._ending = Ending(patterns, prefix, self._receiver.histories) if until_end else None
        self._durable: Durable | None = None
        if durable is not None:
            check_durable(durable, patterns, prefix, bool(queue or newest))
            self._durable = Durable(durable, connection, patterns, prefix, self._receiver, self._ending)
        elif ending := self._ending:
            connection.is_done = lambda: ending.time_left() is not None
        self._hint: asyncio.TimerHandle | None = None
        self._opening: asyncio.Task[None] | None = None
        self._beating: asyncio.Task[None] | None = None
        self._closed = False

    @property
    def skipped(self) -> int:
        """How many messages this reader will never get, whatever the cause."""
        return self._receiver.skipped

    def is_idle(self) -> bool:
        """Whether __anext__ would do nothing but wait for on_change. Any thread may ask."""
        has_timers = self._must_be_current or self._durable or self._timeout is not None
        return not (has_timers or self._receiver.backlog or self._closed or self._connection.nats.is_closed)

    def _wake(self) -> None:
        self._changed.set()
        self.on_change()

    async def __aenter__(self) -> "Subscription":
        try:
            await self._connect()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, failure: object, *_: object) -> None:
        try:
            if not failure:
                await self.finish()
        finally:
            await self.close()

    async def finish(self) -> None:
        """Tells a durable's store that the last message is done with, as asking for the next would."""
        if self._durable:
            await self._durable.finish()

    def __aiter__(self) -> "Subscription":
        return self

    async def __anext__(self) -> Message:
        await self._connect()
        if self._durable:
            return await self._next_stored(self._durable)
        await self._connection.catch_up()
        try:
            return await self._next_live()
        finally:
            self._watch_loop()

    def _watch_loop(self) -> None:
        if self._must_be_current:
            self._connection.watch_loop()

    async def _next_live(self) -> Message:
        now = asyncio.get_running_loop().time
        deadline = None if self._timeout is None else now() + self._timeout
        while not self._closed:
            if entry := self._receiver.backlog.take():
                with contextlib.suppress(ExpiredError):
                    return await self._read(entry)
                continue
            until_end = self._ending.time_left() if self._ending and not self._receiver.order.locked() else None
            if until_end == 0:
                await self._finish()
            elif until_end is not None:
                await self._wait(until_end)
            else:
                self._connection.check()
                if deadline is not None and now() >= deadline:
                    raise TimeoutError(f"nothing came on {', '.join(self._patterns)} within {self._timeout} s")
                await self._wait(None if deadline is None else deadline - now())
        raise StopAsyncIteration

    async def _next_stored(self, durable: Durable) -> Message:
        if message := await durable.next(self._timeout):
            return await self._read(Entry(message.subject, message, len(message.data)))
        await self._finish()
        raise StopAsyncIteration

    async def close(self) -> None:
        self._closed = True
        if self._durable:
            self._durable.close()
        self._wake()
        for task in (self._opening, self._beating, self._hint):
            if task:
                task.cancel()
        await self._receiver.flows.leave()
        await self._connection.close()
        self._receiver.backlog.clear()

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
        if self._durable:
            await self._durable.open()
            return
        nats, flows = self._connection.nats, self._receiver.flows
        flows.inbox = nats.new_inbox()
        await nats.subscribe(flows.inbox, cb=self._receiver.receive_answer)
        for subject in self._ending.subjects if self._ending else []:
            await nats.subscribe(subject, cb=self._receive_end)
        if any(split(pattern, self._prefix).kind != "events" for pattern in self._patterns):
            hint = "nothing has come on %s yet; `streamd tap` lists the subjects that are published"
            self._hint = asyncio.get_running_loop().call_later(HINT_AFTER, log.warning, hint, ", ".join(self._patterns))
        for i, pattern in enumerate(self._patterns):
            await nats.subscribe(READERS + pattern, cb=self._receive_call)
            await nats.subscribe(pattern, self._queue, functools.partial(self._receive, self._patterns[:i]))
        self._beating = asyncio.create_task(flows.beat(self._note_abandoned))
        await self._connection.confirm()
        self._watch_loop()

    async def _receive(self, earlier: list[str], message: Msg) -> None:
        """A subject that several patterns match belongs to the first."""
        _, kind, name, _ = split(message.subject, self._prefix)
        if kind in OTHER_KINDS or any(matches(pattern, message.subject) for pattern in earlier):
            return
        if self._hint:
            self._hint.cancel()
        if self._ending and kind != "batches":
            self._ending.expect(name)
        await self._receiver.receive(message, kind)
        if kind == "events" and not self._queue:
            self._note_event(message)

    async def _receive_call(self, call: Msg) -> None:
        if self._ending and (stream := header(call, "Streamd-Stream")):
            self._ending.note_start(stream, header(call, "Streamd-Run"))
        await self._receiver.receive_call(call)

    async def _receive_end(self, message: Msg) -> None:
        """An event that the loop gets too counts only once it is in the backlog."""
        if self._queue or not any(matches(pattern, message.subject) for pattern in self._patterns):
            self._note_event(message)

    def _note_event(self, message: Msg) -> None:
        if self._ending:
            with contextlib.suppress(MessageError):
                self._ending.note(parse_event(message.subject, message.data))
            self._changed.set()

    def _note_abandoned(self, subject: str) -> None:
        if self._ending:
            self._ending.abandon(subject)
            self._changed.set()

    async def _wait(self, seconds: float | None) -> None:
        self._changed.clear()
        alarm = None if seconds is None else asyncio.get_running_loop().call_later(seconds, self._changed.set)
        self._receiver.is_awaited = True
        try:
            await self._changed.wait()
        finally:
            self._receiver.is_awaited = False
            if alarm:
                alarm.cancel()

    async def _read(self, entry: Entry) -> Message:
        kind = split(entry.subject, self._prefix).kind
        try:
            if entry.flow:
                await self._receiver.flows.note_taken(entry.flow)
            message = entry.content
            if isinstance(message, MessageError):
                raise message
            if isinstance(message, Msg) and kind == "events":
                return parse_event(message.subject, message.data)
            if isinstance(message, Msg):
                message = await self._connection.read(message)
        except BaseException:
            self._receiver.skip()
            raise
        if self._ending and kind == "batches":
            for sample in message.samples:
                if not sample.padding:
                    self._ending.expect(sample.stream)
        return message

    async def _finish(self) -> None:
        if self._ending and (missing := self._ending.finish()) and not self._queue:
            self._receiver.lose(missing, ", ".join(self._patterns), "they never arrived")
        await self.close()


def subscribe(
    subject: str | Iterable[str],
    *,
    url: str | None = None,
    prefix: str = "streamd",
    queue: str = "",
    timeout: float | None = None,
    newest: bool = False,
    until_end: bool = False,
    durable: str | None = None,
    **options: Any,
) -> Subscription:
    """As streamd_client.subscribe, for `async for` and `async with`, either of which connects."""
    patterns = [complete(each, prefix) for each in ([subject] if isinstance(subject, str) else subject)]
    if not patterns:
        raise ValueError("there is no subject to subscribe to")
    for pattern in patterns:
        _, kind, name, _ = split(pattern, prefix)
        if kind != ">" and (kind not in (*KINDS, "*") or not name):
            raise ValueError(
                f"nothing is published on {pattern}; write one of {', '.join(KINDS)}, a dot, and a name or >"
            )
    return Subscription(
        Connection(url, options),
        patterns,
        prefix=prefix,
        queue=queue,
        timeout=timeout,
        newest=newest,
        until_end=until_end,
        durable=durable,
    )
