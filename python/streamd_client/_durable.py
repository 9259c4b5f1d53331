"""Reads the store, and carries on after the last message that the loop has finished.

It keeps its place in marks of its own. A JetStream consumer would send an unfinished message again only after a
timeout, and later than those that follow it.
"""

import asyncio
import contextlib
import math
import os
import re
import secrets
import socket
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import nats.errors
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from ._connection import Connection, header, log
from ._ending import Ending
from ._event import parse_event
from ._positions import History, number
from ._receiver import RUN, SEQ, Receiver
from ._safetensors import MessageError
from ._store import NO_JETSTREAM, NO_STREAM, Mark, RefusedError, Store, Stored, StoreError
from ._subjects import matches, split

T = TypeVar("T")

RETRY_INTERVAL = 0.1
CHECK_INTERVAL = 2.0
FINISH_PATIENCE = 5.0
# A server with JetStream may be waiting for its first daemon, and one without may be a daemon that is starting.
FIRST_DAEMON_PATIENCE, JETSTREAM_PATIENCE = 10.0, 0.5
# A reader that has caught up looks again after a pause, which doubles from the shortest to the longest.
SHORTEST_PAUSE, LONGEST_PAUSE = 0.005, 0.05
# A look that takes longer may be missing new messages, so a daemon that is about to end must wait for it.
SLOW_LOOK = 0.25
REMOVED = "the store had removed them, or could not take them"
# Containers can have the same host name and process number.
LAUNCH = secrets.token_hex(8)


def cover(patterns: list[str]) -> str:
    """Returns one pattern that matches whatever any of several does."""
    words = patterns[0].split(".")
    for pattern in patterns[1:]:
        others = pattern.split(".")
        for i, (word, other) in enumerate(zip(words, others, strict=False)):
            if ">" in (word, other) or (i == len(words) - 1) != (i == len(others) - 1):
                words[i:] = [">"]
                break
            if word != other:
                words[i] = "*"
    return ".".join(words)


def check_durable(name: str, patterns: list[str], prefix: str, is_partial: bool) -> None:
    if not re.fullmatch(r"[\w-]{1,128}", name, re.ASCII):
        raise ValueError("a durable's name must be 1 to 128 letters (a to z), digits, - and _")
    if is_partial:
        raise ValueError(
            "a durable gets every message in order, so it cannot have queue or newest; "
            "to share the work, give each process a name and streams of its own"
        )
    for pattern in patterns:
        parts = split(pattern, prefix)
        if parts.kind not in ("detections", "events") or parts.prefix != split(patterns[0], prefix).prefix:
            raise ValueError(f"a durable cannot read {pattern}: a store keeps the detections and events of one prefix")


class Durable:
    def __init__(
        self,
        name: str,
        connection: Connection,
        patterns: list[str],
        prefix: str,
        receiver: Receiver,
        ending: Ending | None,
    ) -> None:
        self._name, self._id, self._below = name, secrets.token_hex(8), f"finished.{name}"
        self._connection, self._receiver, self._ending = connection, receiver, ending
        self._prefix = split(patterns[0], prefix).prefix
        self._store = Store(connection, self._prefix)
        self._subjects = sorted({self._bare(pattern) for pattern in patterns})
        self._filter = cover(self._subjects + [self._bare(each) for each in (ending.subjects if ending else [])])
        self._position = self._time_ns = 0  # of the last message that it has looked at
        self._revisions: dict[str, int] = {}  # of its marks, by subject
        self._unfinished: Mark | None = None
        self._check_due, self._reconnects = 0.0, 0
        self._answering: list[Subscription] = []
        self._turn = asyncio.Lock()
        self._is_idle = False
        self._look_began = math.inf  # while none is under way
        self._has_lost = False  # the store has removed messages that it had not looked at
        self._is_replaced = self._is_closed = self._has_ended = False

    def _bare(self, subject: str) -> str:
        return subject.removeprefix(self._prefix + ".")

    async def _retry(self, work: Callable[[], Awaitable[T]], deadline: float | None) -> T:
        while not self._is_closed:
            self._connection.check()
            try:
                if self._connection.nats.is_connected:
                    return await work()
            except nats.errors.Error as error:
                self._check_due = 0
                if not self._is_closed:
                    self._connection.warn("waiting for the store: %r", error)
            if deadline is not None and time.monotonic() >= deadline:
                raise TimeoutError(f"the store does not answer the durable {self._name}")
            await asyncio.sleep(RETRY_INTERVAL)
        raise StopAsyncIteration

    async def open(self) -> None:
        start = time.monotonic()
        await self._retry(lambda: self._find_store(start), None)
        await self._claim()
        await self._retry(self._resume, None)

    async def _find_store(self, start: float) -> None:
        """Waits for one that a daemon is still opening."""
        try:
            await self._store.look()
        except nats.errors.TimeoutError:
            needs = f"$JS.API.> and {self._store.root}.>"
            raise RefusedError(0, f"JetStream does not answer; a durable needs {needs}") from None
        except (nats.errors.NoRespondersError, RefusedError) as error:
            code = error.code if isinstance(error, RefusedError) else NO_JETSTREAM[0]
            patience = FIRST_DAEMON_PATIENCE if code == NO_STREAM else JETSTREAM_PATIENCE
            problem = await self._store.ask("daemons")
            if code not in (NO_STREAM, *NO_JETSTREAM) or time.monotonic() - start < patience or problem == "":
                raise
            if problem:
                raise StoreError(f"the daemon cannot open its store: {problem}") from None
            raise StoreError(
                f"a durable reads the store, and there is none for the prefix {self._prefix}; "
                "set nats.store in the daemon's config"
            ) from None

    async def _claim(self) -> None:
        """Takes the name, unless its user answers. One that was only frozen is stopped by the marks' revisions."""
        process = f"{LAUNCH} {os.getpid()}"
        if user := await self._store.ask(f"readers.{self._name}", process):
            raise StoreError(f"the durable {self._name} is in use by {user}; each reader needs a name of its own")

        async def answer_claim(request: Msg) -> None:
            # A loop of this process that has failed may have left its subscription open.
            self._is_replaced = request.data == process.encode()
            await request.respond(
                b"" if self._is_replaced else f"process {os.getpid()} on {socket.gethostname()}".encode()
            )
            while self._is_replaced and self._answering:
                await self._answering.pop().unsubscribe()

        async def answer_daemon(request: Msg) -> None:
            if not self._is_idle or time.monotonic() - self._look_began > SLOW_LOOK:
                await request.respond(f"{self._name} {self._position}".encode())

        for subject, answer in ((f"readers.{self._name}", answer_claim), ("readers", answer_daemon)):
            self._answering.append(await self._connection.nats.subscribe(f"{self._store.root}.{subject}", cb=answer))

    async def _resume(self) -> None:
        """Reads the marks, of which the newest is the place to carry on from."""
        for mark in await self._store.read_marks(self._below):
            if mark.subjects != self._subjects:
                raise StoreError(
                    f"the durable {self._name} reads {', '.join(mark.subjects)}, and keeps its place only in those; "
                    f"give {', '.join(self._subjects)} another name"
                )
            self._revisions[mark.subject] = mark.revision
            self._position, self._time_ns = mark.position, mark.time_ns
            self._advance(mark)
        for stream in list(self._ending.awaited) if self._ending else []:
            last = await self._store.last(f"events.{stream}")
            if last and last.position <= self._position:
                self._note_event(last.message)
        await self._check()

    def _history(self, subject: str) -> History:
        """A subject that began while the reader was away is due from its start."""
        if self._ending:
            self._ending.expect(split(subject, self._prefix).name)
        history = self._receiver.histories[subject]
        if self._has_lost and not history.runs:
            history.position("", 0)
        return history

    def _advance(self, mark: Mark) -> int:
        """Notes a message that the loop will not get now, and returns how many it has not had, up to that one."""
        history = self._history(f"{self._prefix}.{mark.subject}")
        if not mark.run:
            return 0
        history.lease = max(history.lease, mark.lease)
        position = history.position(mark.run, mark.seq)
        count = max(mark.seq + 1 - position.next, 0)
        position.advance(mark.seq)
        return count

    def _note_event(self, message: Msg) -> None:
        if self._ending and split(message.subject, self._prefix).kind == "events":
            with contextlib.suppress(MessageError):
                self._ending.note(parse_event(message.subject, message.data))

    def _wants(self, subject: str) -> bool:
        return any(matches(pattern, subject) for pattern in self._subjects)

    async def _check(self) -> None:
        """Holds its place against what the store keeps now."""
        reconnects = self._connection.nats.stats["reconnects"]
        first, last = await self._store.extent()
        # A store that has lost its end with the power, or was made anew, uses the positions again for later messages.
        position = min(self._position, last)
        while position >= first and (stored := await self._store.at(position)) and stored.time_ns > self._time_ns:
            position -= 1
        if 0 < position < first - 1:
            self._has_lost = True
            # The last results of a run that has ended leave no gap before a later one.
            for end in await self._store.read_marks("ended"):
                if position < end.position < first and self._wants(end.subject):
                    self._receiver.lose(self._advance(end), end.subject, REMOVED)
        self._position = max(position, first - 1)
        self._check_due, self._reconnects = time.monotonic() + CHECK_INTERVAL, reconnects

    async def finish(self) -> None:
        if not self._unfinished:
            return
        try:
            async with self._turn:
                await self._retry(self._finish, time.monotonic() + FINISH_PATIENCE)
        except (ConnectionError, StopAsyncIteration, TimeoutError):
            log.warning("the store does not answer, so the durable %s will get its last message again", self._name)

    def close(self) -> None:
        self._is_closed = True

    async def _finish(self) -> None:
        """Writes the mark of the message that the loop had last."""
        if self._is_replaced:
            raise StoreError(f"a later subscription of this process has taken over the durable {self._name}")
        while mark := self._unfinished:
            revision = await self._store.write_mark(self._below, mark, self._revisions.get(mark.subject, 0))
            if revision:
                self._revisions[mark.subject], self._unfinished = revision, None
                break
            # What is there may also be our own, whose answer was lost, or an earlier one that a crash has left.
            other = await self._store.read_mark(self._below, mark.subject)
            if other and other.reader != self._id and other.time_ns >= mark.time_ns:
                raise StoreError(f"another process has taken over the durable {self._name}")
            self._revisions[mark.subject] = other.revision if other else 0

    async def next(self, timeout: float | None) -> Msg | None:
        """Returns None once the streams have ended."""
        deadline = None if timeout is None else time.monotonic() + timeout
        pause = SHORTEST_PAUSE
        async with self._turn:
            while not (message := await self._retry(self._look, deadline)) and not self._has_ended:
                if not self._is_idle:
                    continue
                if deadline is not None and time.monotonic() >= deadline:
                    raise TimeoutError(f"nothing came on {', '.join(self._subjects)} within {timeout} s")
                await asyncio.sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE)
        return message

    async def _look(self) -> Msg | None:
        self._look_began = time.monotonic()
        try:
            return await self._step()
        finally:
            self._look_began = math.inf

    async def _step(self) -> Msg | None:
        """Looks at the next stored message, and returns it if it is for the loop."""
        await self._finish()
        if time.monotonic() >= self._check_due or self._connection.nats.stats["reconnects"] != self._reconnects:
            await self._check()
        may_end = self._is_idle and await self._have_ended()
        stored = await self._store.after(self._position, self._filter)
        self._is_idle = not stored
        if not stored:
            self._has_ended = may_end
            return None
        is_wanted = self._wants(self._bare(stored.message.subject))
        is_whole = is_wanted and await self._store.join(stored.message)
        self._position, self._time_ns = stored.position, stored.time_ns
        self._note_event(stored.message)
        return stored.message if is_wanted and self._admit(stored, is_whole) else None

    async def _have_ended(self) -> bool:
        """Whether the streams have, and no daemon is about to play another that it reads, or one again."""
        if not self._ending or self._ending.time_left() != 0:
            return False
        if self._ending.has_wildcard:
            return await self._store.ask("starting") is None
        for stream in self._ending.awaited:
            if await self._store.ask(f"starting.{stream}") is not None:
                return False
        return True

    def _admit(self, stored: Stored, is_whole: bool) -> bool:
        """Counts the gap before a message, and returns whether it is to be delivered. Then it is the unfinished one."""
        message, history = stored.message, self._history(stored.message.subject)
        mark = Mark(self._bare(message.subject), stored.position, time_ns=stored.time_ns)
        mark.reader, mark.subjects = self._id, self._subjects
        if (seq := number(message, SEQ)) is not None:
            position = history.position(header(message, RUN), seq)
            if seq < position.next:  # the daemon has sent it again, after the server had forgotten it
                return False
            missing = position.advance(seq)
            if history.is_superseded(message):  # the marks do not say how far that run had come
                self._receiver.skip()
                return False
            self._receiver.lose(missing, message.subject, REMOVED)
            mark.run, mark.seq, mark.lease = header(message, RUN), seq, history.lease
        if not is_whole:
            self._receiver.lose(1, message.subject, REMOVED)
            return False
        self._unfinished = mark
        return True
