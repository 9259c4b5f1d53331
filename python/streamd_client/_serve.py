"""Answers the requests of a detect stage."""

import asyncio
import contextlib
import inspect
import itertools
import json
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

import nats.errors
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from ._connection import BODY, ERROR, EXPIRED, LIFETIME, SHARED, Connection, header
from ._inbox import is_inbox
from ._message import Message
from ._outputs import Outputs, encode_outputs
from ._readiness import Readiness
from ._reply_files import ReplyFiles
from ._request_rings import RequestRings
from ._safetensors import MessageError, are_counts, parse_object
from ._shared import ExpiredError
from ._sigterm import tidy_sigterm

QUEUE_GROUP = "streamd"
MAX_REQUESTS = 256
REPLY_BUDGET = 256 << 20

Reply = list[memoryview] | Exception


def path_of(request: Msg) -> str:
    """Returns the ring that a request has been read from, if any."""
    if header(request, BODY) not in SHARED:
        return ""
    return header(request, "Streamd-Ring") or str(json.loads(request.data)["path"])


class Worker:
    """Hands out one request at a time, and sends its answer."""

    def __init__(self, url: str | None, options: dict[str, Any]) -> None:
        self._rings = RequestRings()
        self._connection = Connection(url, options, self._rings)
        self._requests: deque[tuple[float, Msg]] = deque()
        self._changed = asyncio.Event()
        self._connection.nats.on_closed = self._changed.set
        self._kept: dict[str, bytes] = {}  # replies that are too large for one message, the oldest first
        self._reply_files = ReplyFiles()
        self._serials = itertools.count()
        self._readiness = Readiness(self._send)
        self._group: Subscription | None = None
        self._inbox = self._subject = self._reply_to = self._request_path = ""
        self._started = self._took = 0.0

    async def open(self, subject: str) -> None:
        await self._connection.open()
        self._inbox = self._connection.nats.new_inbox()
        self._readiness.subject = self._connection.nats.new_inbox()
        await self._connection.nats.subscribe(self._inbox + ".*", cb=self._send_piece)
        self._group = await self._connection.nats.subscribe(subject, QUEUE_GROUP, self._receive)
        await self._connection.nats.subscribe(self._readiness.subject, cb=self._receive)
        self._subject = subject
        if not set(subject) & set("*>"):  # only in the queue group does a request show which model it is for
            await self._connection.nats.subscribe(f"_INBOX.workers.{subject}", cb=self._called)

    async def _called(self, call: Msg) -> None:
        # A member of the queue group gets requests even while it hangs. So it leaves once a daemon offers to wait.
        if group := self._group:
            self._group = None
            await group.drain()  # type: ignore[no-untyped-call]
        await self._readiness.called(call)

    async def close(self) -> None:
        self._readiness.close()
        self._reply_files.close()
        await self._connection.close()

    def _skip(self) -> None:
        self._connection.warn("the model cannot keep up, so requests are skipped")

    async def _receive(self, request: Msg) -> None:
        timeout = header(request, "Streamd-Timeout")
        if len(self._requests) >= MAX_REQUESTS:
            self._skip()
        elif is_inbox(request.reply):
            patience = int(timeout) / 1000 if timeout.isdecimal() and len(timeout) < 12 else math.inf
            self._requests.append((time.monotonic() + patience, request))
            ring = header(request, "Streamd-Ring")
            self._readiness.received(request, self._rings.can_map(ring) if ring else None)
            if request.subject == self._readiness.subject:
                request.subject = self._subject
            self._changed.set()

    async def next(self) -> Message:
        while True:
            while not self._requests:
                self._connection.check()
                self._changed.clear()
                await self._changed.wait()
            deadline, request = self._requests.popleft()
            self._started, self._reply_to = time.monotonic(), request.reply
            # Work on what would come too late would make every later reply too late as well.
            if deadline - self._started < (2 * self._took if self._requests else 0):
                self._skip()
                await self._readiness.end(answered=False)
                continue
            self._readiness.begin()
            try:
                message = await self._connection.read(request)
                self._request_path = path_of(request)
                return message
            except ExpiredError:
                self._skip()
                await self._readiness.end(answered=False)
            except MessageError as error:
                await self.answer(error)

    async def answer(self, pieces: Reply) -> None:
        self._took = time.monotonic() - self._started
        if isinstance(pieces, Exception):
            self._connection.warn("a request failed", exc_info=pieces)
            await self._refuse(self._reply_to, repr(pieces))
        else:
            await self._reply(pieces)
        await self._readiness.end(answered=not isinstance(pieces, Exception))

    async def _reply(self, pieces: list[memoryview]) -> None:
        subject, length = f"{self._inbox}.{next(self._serials)}", sum(map(len, pieces))
        reference = {"length": length, "fetch": subject}
        if place := self._share(subject, pieces):
            await self._send(self._reply_to, json.dumps(reference | place).encode(), {BODY: "shm"})
        elif length <= self._connection.nats.max_payload:
            await self._send(self._reply_to, b"".join(pieces))
        else:
            self._keep(subject, b"".join(pieces))
            await self._send(self._reply_to, json.dumps(reference).encode(), {BODY: "fetch"})

    def _share(self, subject: str, pieces: list[memoryview]) -> dict[str, Any] | None:
        try:
            return self._reply_files.put(subject, pieces, self._request_path)
        except OSError as error:
            self._connection.warn("replies go through NATS, which is slower, since shared memory fails: %s", error)
            return None

    def _keep(self, subject: str, body: bytes) -> None:
        while self._kept and sum(map(len, self._kept.values())) + len(body) > REPLY_BUDGET:
            del self._kept[next(iter(self._kept))]
        self._kept[subject] = body
        asyncio.get_running_loop().call_later(LIFETIME, self._kept.pop, subject, None)

    async def _send_piece(self, request: Msg) -> None:
        if request.reply and not is_inbox(request.reply):
            return None
        if request.reply and (unread := self._reply_files.read(request.subject)):  # the daemon cannot open the file
            self._keep(request.subject, unread)
        self._reply_files.release(request.subject)
        if not request.reply:
            return None
        if (body := self._kept.get(request.subject)) is None:
            return await self._refuse(request.reply, EXPIRED)
        piece = parse_object(request.data, "the request")
        if not are_counts([piece.get("offset"), piece.get("length")]):
            return await self._refuse(request.reply, 'ask for {"offset": …, "length": …}')
        end = piece["offset"] + piece["length"]
        if end >= len(body):
            del self._kept[request.subject]
        await self._send(request.reply, body[piece["offset"] : end])

    async def _refuse(self, subject: str, cause: str) -> None:
        await self._send(subject, b"", {ERROR: " ".join(cause.split())[:1000]})

    async def _send(self, subject: str, data: bytes, headers: dict[str, str] | None = None, reply: str = "") -> None:
        with contextlib.suppress(nats.errors.Error):  # the daemon has a timeout
            await self._connection.nats.publish(subject, data, reply, headers)


async def serve(
    subject: str,
    model: Callable[[Message], Outputs | Awaitable[Outputs]],
    *,
    url: str | None = None,
    **options: Any,
) -> None:
    """As streamd_client.serve, until it is cancelled. A model that is no coroutine function runs in a thread."""
    worker = Worker(url, options)
    is_coroutine = inspect.iscoroutinefunction(model)

    def call(request: Message) -> Any:
        """Downloads the outputs on the model's own thread, which has its CUDA stream and may wait for it."""
        outputs: Any = model(request)
        return outputs if inspect.isawaitable(outputs) else encode_outputs(outputs)

    async def run(request: Message) -> Reply:
        try:
            reply = call(request) if is_coroutine else await asyncio.to_thread(call, request)
            return encode_outputs(await reply) if inspect.isawaitable(reply) else list(reply)
        except Exception as error:
            return error

    with tidy_sigterm():
        try:
            await worker.open(subject)
            while True:
                await worker.answer(await run(await worker.next()))
        finally:
            await worker.close()
