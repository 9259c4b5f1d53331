"""The client of nats-py, made to outlive the server's errors and to cost less for each message."""

import asyncio
import contextlib
import re
from collections.abc import Callable
from typing import Any

import nats.errors
from nats.aio.client import Client

HARMLESS = ("permissions violation", "maximum subscriptions exceeded")
SUBSCRIBE_AGAIN_AFTER = 5.0
WRITE_AT_ONCE = 64 << 10
# asyncio allocates so much for each read. For its own 256 KiB, glibc maps and unmaps memory every time.
READ_AT_ONCE = 120 << 10


class LastingClient(Client):
    """Connects again after an error on which nats-py would close for good, which it has no option for.

    It also repeats a subscription that the server's permissions refuse, until they allow it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.on_closed: Callable[[], None] = lambda: None  # closed_cb is the user's to set
        self._retries: dict[str, asyncio.Task[None]] = {}

    async def _process_err(self, err_msg: str) -> None:
        text = err_msg.strip("'").lower()
        error = nats.errors.Error(f"nats: {text}")
        await self._error_cb(error)
        if not text.startswith(HARMLESS):
            await self._process_op_err(error)
        elif (refused := re.search(r'subscription to "(\S+)"', text)) and refused[1] not in self._retries:
            self._retries[refused[1]] = asyncio.create_task(self._subscribe_again(refused[1]))

    async def _subscribe_again(self, subject: str) -> None:
        await asyncio.sleep(SUBSCRIBE_AGAIN_AFTER)
        del self._retries[subject]
        for subscription in list(self._subs.values()):
            if subscription.subject.lower() == subject and self.is_connected:
                with contextlib.suppress(nats.errors.Error):  # a new connection repeats it too
                    await self._send_subscribe(subscription)

    async def _process_connect_init(self) -> None:
        if writer := getattr(self._transport, "_io_writer", None):
            with contextlib.suppress(AttributeError):  # it is another event loop's transport
                writer.transport.max_size = READ_AT_ONCE
        # Closing cancels a reconnection. If that is waiting for the socket to close, the future that both share would
        # be cancelled too, and close would raise CancelledError.
        transport: Any = self._transport
        wait_closed = transport.wait_closed
        transport.wait_closed = lambda: asyncio.shield(wait_closed())
        await super()._process_connect_init()

    async def _flush_pending(self, force_flush: bool = False) -> Any:
        """Writes a little at once to a socket that has taken all before it, which saves waking the flusher."""
        writer = getattr(self._transport, "_io_writer", None)
        is_small = 0 < self._pending_data_size <= WRITE_AT_ONCE
        if force_flush or not (is_small and self.is_connected and writer) or writer.transport.get_write_buffer_size():
            return await super()._flush_pending(force_flush)
        writer.write(b"".join(self._pending))
        self._pending, self._pending_data_size = [], 0
        return None

    async def _close(self, status: int, do_cbs: bool = True) -> None:
        try:
            await super()._close(status, do_cbs)
        finally:
            self.on_closed()

    async def close(self) -> None:
        for retry in self._retries.values():
            retry.cancel()
        await super().close()
