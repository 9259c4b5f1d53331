"""The client of nats-py, made to outlive the server's errors."""

import asyncio
import contextlib
import re

import nats.errors
from nats.aio.client import Client

HARMLESS = ("permissions violation", "maximum subscriptions exceeded")
SUBSCRIBE_AGAIN_AFTER = 5.0


class LastingClient(Client):
    """Connects again after an error on which nats-py would close for good, which it has no option for.

    It also repeats a subscription that the server's permissions refuse, until they allow it.
    """

    def __init__(self) -> None:
        super().__init__()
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

    async def close(self) -> None:
        for retry in self._retries.values():
            retry.cancel()
        await super().close()
