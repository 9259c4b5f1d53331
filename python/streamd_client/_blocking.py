"""The blocking forms. A thread of their own keeps receiving while the caller works."""

import asyncio
import contextlib
import threading
import weakref
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

from . import aio
from ._message import Message
from ._orders import Orders
from ._outputs import Outputs, encode_outputs
from ._serve import Reply, Worker
from ._sigterm import tidy_sigterm

T = TypeVar("T")


class Background:
    """An event loop in a thread, which awaits close before it ends."""

    def __init__(self, close: Callable[[], Awaitable[None]]) -> None:
        self._loop, self._stopping = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=[close], name="streamd_client", daemon=True)
        self._thread.start()

    def _run(self, close: Callable[[], Awaitable[None]]) -> None:
        self._loop.run_until_complete(self._stopping.wait())
        self._loop.run_until_complete(self._finish(close))
        self._loop.close()

    async def _finish(self, close: Callable[[], Awaitable[None]]) -> None:
        try:
            await close()
        finally:
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)

    def start(self, work: Awaitable[T]) -> "Future[T]":
        async def run() -> T:
            return await work

        return asyncio.run_coroutine_threadsafe(run(), self._loop)

    def wait(self, work: Awaitable[T]) -> T:
        future = self.start(work)
        try:
            return future.result()
        finally:
            future.cancel()

    def call(self, function: Callable[..., object], *args: object) -> None:
        """Has the event loop call a function, unless it has ended."""
        with contextlib.suppress(RuntimeError):
            self._loop.call_soon_threadsafe(function, *args)

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        if threading.current_thread() is not self._thread:  # where a collection may end a subscription
            self._thread.join()


class Subscription:
    """An iterator over messages. It ends when it is closed, and is closed when it is dropped."""

    def __init__(self, inner: aio.Subscription) -> None:
        self._inner, self._orders = inner, Orders(inner)
        self._background = Background(self._orders.close)
        self._stop = weakref.finalize(self, self._background.stop)
        self._background.wait(inner.__aenter__())

    @property
    def skipped(self) -> int:
        """How many messages this reader will never get, whatever the cause."""
        return self._inner.skipped

    def __iter__(self) -> "Subscription":
        return self

    def __next__(self) -> Message:
        order = self._orders.place()
        try:
            if not self._inner.is_idle():  # or else the next message wakes the event loop, which saves doing so now
                self._background.call(self._orders.start)
            return self._orders.wait(order)
        except StopAsyncIteration:
            raise StopIteration from None
        except BaseException:
            self._background.call(order.cancel)
            raise

    def __enter__(self) -> "Subscription":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if not failure:
                self.finish()
        finally:
            self.close()

    def finish(self) -> None:
        """Tells a durable's store that the last message is done with, as asking for the next would."""
        if self._stop.alive:
            self._background.wait(self._inner.finish())

    def close(self) -> None:
        self._stop()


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
    """Returns the messages of a subject such as "detections.gate" or "frames.>", or of a list of them.

    A slow reader gets the newest frame of a camera or a paced file, and all of everything else, in order. With
    newest it gets only the newest of each subject, and no file waits for it. With until_end the loop stops when
    the streams have ended. With durable it reads the daemon's nats.store, and carries on after the last message
    that a loop of that name has finished.

    url is $NATS_URL or the local server unless given, and is waited for. Subscribers with the same queue share
    the messages. A wait of timeout seconds raises TimeoutError, and a malformed message MessageError; the
    subscription is still good after either. Other options go to nats.connect.
    """
    options |= {"newest": newest, "until_end": until_end, "durable": durable}
    return Subscription(aio.subscribe(subject, url=url, prefix=prefix, queue=queue, timeout=timeout, **options))


def serve(subject: str, model: Callable[[Message], Outputs], *, url: str | None = None, **options: Any) -> None:
    """Answers the requests of a detect stage until it is interrupted. Start more processes to scale out.

    The model runs on the calling thread, and returns an array, or a list or a dict of them. It may also return
    a str, or a list or a dict that has text and no arrays in it, which is sent as JSON. Its exceptions are logged
    here and by the daemon. url and the options are those of subscribe.
    """
    worker = Worker(url, options)
    background = Background(worker.close)
    requests: SimpleQueue[Message | Future[None]] = SimpleQueue()
    replies: asyncio.Queue[Reply] = asyncio.Queue()

    async def work() -> None:
        await worker.open(subject)
        while True:
            requests.put(await worker.next())
            await worker.answer(await replies.get())

    def take() -> Message:
        while isinstance(request := requests.get(), Future):
            request.result()  # raises what has ended the work
        return request

    def run(request: Message) -> Reply:
        try:
            return encode_outputs(model(request))
        except Exception as error:
            return error

    with tidy_sigterm():
        try:
            background.start(work()).add_done_callback(requests.put)
            while True:
                background.call(replies.put_nowait, run(take()))
        finally:
            background.stop()
