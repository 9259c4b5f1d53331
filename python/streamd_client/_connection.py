"""A connection to NATS, and the bodies of its messages however they travel."""

import asyncio
import contextlib
import json
import logging
import os
import time
from collections.abc import Callable
from typing import Any

import nats.errors
import numpy as np
from nats.aio.msg import Msg
from numpy.typing import NDArray

from ._client import LastingClient
from ._device_array import Body, DeviceBody
from ._device_rings import DeviceRings, check_device_place
from ._inbox import may_fetch
from ._message import Message, parse
from ._rows import LENGTHS, SHAPES
from ._safetensors import MAX_HEADER, MessageError, are_counts, parse_object
from ._shared import GENERATION_BYTES, ExpiredError, Rings

BODY, ERROR = "Streamd-Body", "Streamd-Error"
SHARED = ("shm", "cuda")  # the bodies that lie in a ring
EXPIRED = "the body has expired"
LIFETIME = 5.0
MAX_BODY = (1 << 30) + MAX_HEADER
MAX_REFERENCE = 8192
STOCK_PAYLOAD = 1 << 20
PIECES_AT_ONCE = 4
PULSE = 0.05

log = logging.getLogger("streamd_client")


def header(message: Msg, name: str) -> str:
    return (message.headers or {}).get(name, "")


def parse_reference(kind: str, text: bytes) -> dict[str, Any]:
    if kind not in ("fetch", *SHARED):
        raise MessageError(f"the body travels by {kind[:40]!r}, which this client cannot read; update it")
    if len(text) > MAX_REFERENCE:
        raise MessageError(f"a reference has at most {MAX_REFERENCE} bytes, and this one {len(text)}")
    reference = parse_object(text, "the reference")
    length, subject, path = reference.get("length"), reference.get("fetch"), reference.get("path")
    if not are_counts([length]) or not 0 < reference["length"] <= MAX_BODY:
        raise MessageError(f"the reference claims a body of {length} bytes, and the limit is {MAX_BODY}")
    if not isinstance(subject, str) or not may_fetch(subject):
        raise MessageError("the reference names no valid subject to fetch from")
    has_place = isinstance(path, str) and are_counts([reference.get("offset"), reference.get("generation")])
    if kind in SHARED and not (has_place and reference["offset"] >= GENERATION_BYTES and reference["generation"]):
        raise MessageError("the reference names no valid place in shared memory")
    if kind == "cuda":
        check_device_place(reference)
    return reference


class Connection:
    def __init__(
        self, url: str | None, options: dict[str, Any], rings: Rings | None = None, devices: DeviceRings | None = None
    ) -> None:
        self.nats = LastingClient()
        self.trouble: Exception | None = None  # the latest
        self.is_done: Callable[[], bool] = lambda: False  # whether the server is needed no more
        self._servers = (url or os.environ.get("NATS_URL") or "nats://127.0.0.1:4222").split(",")
        self._options = {"max_reconnect_attempts": -1, "reconnect_time_wait": 0.25, "error_cb": self._report}
        self._options |= options
        self._rings, self._devices = rings or Rings(), devices or DeviceRings()
        self._has_held_on_gpu = self._has_said_no_gpu = False
        self._pulse: asyncio.TimerHandle | None = None
        self._warned: dict[str, float] = {}

    async def open(self) -> None:
        """Waits for a server that is not up yet, since the daemon's own may start later."""
        options: dict[str, Any] = self._options
        await self.nats.connect([server.strip() for server in self._servers], **options)

    async def confirm(self) -> None:
        """Returns once the server has seen all that was sent. A first ping can overtake what is still queued."""
        await self.nats.flush()
        await self.nats.flush()

    async def catch_up(self) -> None:
        """Reads what has piled up in the socket, if the event loop has been blocked since watch_loop."""
        pulse, self._pulse = self._pulse, None
        if not pulse:
            return
        pulse.cancel()
        if self.nats.is_connected and asyncio.get_running_loop().time() > pulse.when() + PULSE:
            with contextlib.suppress(nats.errors.Error):
                await self.nats.flush()

    def watch_loop(self) -> None:
        """Keeps a timer going until catch_up, which is late if the event loop is blocked."""
        if self._pulse:
            self._pulse.cancel()
        if not self.nats.is_closed:
            self._pulse = asyncio.get_running_loop().call_later(PULSE, self.watch_loop)

    def check(self) -> None:
        if self.nats.is_closed:
            raise ConnectionError(f"the connection to NATS has ended for good: {self.nats.last_error}")

    async def close(self) -> None:
        if self._pulse:
            self._pulse.cancel()
        if self.nats.is_connected or self.nats.is_reconnecting:
            await self.nats.close()

    def warn(self, text: str, *args: object, exc_info: BaseException | None = None) -> None:
        """Logs each kind of trouble once a minute."""
        if time.monotonic() >= self._warned.get(text, 0):
            self._warned[text] = time.monotonic() + 60
            log.warning(text, *args, exc_info=exc_info)

    async def _report(self, error: Exception) -> None:
        self.trouble = error
        await asyncio.sleep(0)  # the stream's end may have come in the same read as the server's
        if self.is_done():
            return
        if isinstance(error, ConnectionRefusedError):
            self.warn("waiting for NATS; check that streamd, or your own server, is running: %s", error)
        else:
            self.warn("trouble with NATS, so trying again: %r", error)

    async def read(self, message: Msg) -> Message:
        """Returns a whole message, or raises ExpiredError or MessageError."""
        try:
            body = await self.body(message)
            # What is fetched in place of a GPU's tensor stays writable, or older consumers of DLPack would refuse it.
            if isinstance(body, np.ndarray) and header(message, BODY) != "cuda":
                body.flags.writeable = False
            return parse(message.subject, body, header(message, "Streamd-Encoding") == "json")
        except MessageError as error:
            raise MessageError(f"{message.subject}: {error}") from None

    async def body(self, message: Msg) -> Body:
        if not (kind := header(message, BODY)):
            return np.frombuffer(message.data, np.uint8)
        reference = parse_reference(kind, message.data)
        if kind == "shm":
            try:
                return self._rings.hold(*(reference[key] for key in ("path", "offset", "length", "generation")))
            except OSError as error:
                if os.path.exists(reference["path"]):
                    self.warn("shared memory cannot be read, so tensors are fetched, which is slower: %s", error)
        if kind == "cuda":
            try:
                return await self._hold_on_gpu(reference)
            except OSError as error:
                has_ended = self._has_held_on_gpu and isinstance(error, FileNotFoundError)
                if not has_ended and not self._has_said_no_gpu:
                    self._has_said_no_gpu = True
                    log.warning("GPU memory cannot be read, so tensors are fetched, which is slower: %s", str(error))
        return await self._fetch(reference["fetch"], reference["length"])

    async def _hold_on_gpu(self, reference: dict[str, Any]) -> DeviceBody:
        body = await self._devices.hold(reference)
        self._has_held_on_gpu = True
        if not self._devices.can_download:
            for name, table in body.decode()[0].items():
                if name.endswith((LENGTHS, SHAPES)):
                    piece = await self._fetch_piece(reference["fetch"], len(body.header) + table._offset, table.nbytes)
                    body.fetched[name] = np.frombuffer(piece, table.dtype).reshape(table.shape)
        return body

    async def _fetch(self, subject: str, length: int) -> NDArray[np.uint8]:
        most = min(self.nats.max_payload, STOCK_PAYLOAD)
        first = await self._fetch_piece(subject, 0, min(length, most))  # only a body that exists is worth its memory
        body = np.empty(length, np.uint8)
        body.data[: len(first)] = first
        for start in range(most, length, PIECES_AT_ONCE * most):
            offsets = range(start, min(start + PIECES_AT_ONCE * most, length), most)
            pieces = await asyncio.gather(*(self._fetch_piece(subject, at, min(length - at, most)) for at in offsets))
            for at, piece in zip(offsets, pieces, strict=True):
                body.data[at : at + len(piece)] = piece
        return body

    async def _fetch_piece(self, subject: str, offset: int, length: int) -> bytes:
        request = json.dumps({"offset": offset, "length": length}).encode()
        try:
            reply = await self.nats.request(subject, request, timeout=LIFETIME + 1)
        except nats.errors.Error:  # its sender is gone, or cannot be reached in its lifetime
            raise ExpiredError from None
        if header(reply, ERROR) == EXPIRED:
            raise ExpiredError
        if len(reply.data) != length:
            raise MessageError(f"fetching the body: {header(reply, ERROR) or 'a piece has the wrong size'}")
        return reply.data
