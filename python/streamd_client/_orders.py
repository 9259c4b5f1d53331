"""Hands a subscription's messages from its event loop to the threads that wait for them, with few wake-ups."""

import asyncio
from queue import SimpleQueue

from ._message import Message
from ._subscribe import Subscription


class Order:
    """One wait for a message."""

    def __init__(self) -> None:
        self.task: asyncio.Task[None] | None = None
        self.outcomes: SimpleQueue[Message | Exception] = SimpleQueue()  # only the first counts

    def cancel(self) -> None:
        if self.task:
            self.task.cancel()

    async def fill(self, subscription: Subscription) -> None:
        try:
            self.outcomes.put(await anext(subscription))
        except Exception as error:
            self.outcomes.put(error)


class Orders:
    """Any thread may place one. It is started on the event loop, at the latest when the subscription changes."""

    def __init__(self, subscription: Subscription) -> None:
        self._subscription = subscription
        self._open: list[Order] = []
        self._has_ended = False
        subscription.on_change = self.start

    def place(self) -> Order:
        order = Order()
        self._open.append(order)
        if self._has_ended:
            order.outcomes.put(StopAsyncIteration())
        return order

    def wait(self, order: Order) -> Message:
        outcome: Message | Exception | None
        try:
            outcome = order.outcomes.get()
            if isinstance(outcome, Exception):
                raise outcome
            return outcome
        finally:
            outcome = None  # a traceback that holds its own exception would keep the caller's objects
            self._open.remove(order)

    def start(self) -> None:
        for order in self._open.copy():
            order.task = order.task or asyncio.create_task(order.fill(self._subscription))

    async def close(self) -> None:
        try:
            await self._subscription.close()
        finally:
            self._has_ended = True
            for order in self._open.copy():
                order.outcomes.put(StopAsyncIteration())
