"""Batches of recorded video, in epochs that can be resumed."""

import asyncio
import inspect
import math
import os
import weakref
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from nats.aio.client import Client
from numpy.typing import NDArray

from ._blocking import Background
from ._connection import log
from ._daemons import Daemons, Json
from ._message import Message, Sample, parse
from ._private import PathLike, PrivateDaemon
from ._safetensors import Array

Self = TypeVar("Self", bound="Replay")

STATE_VERSION = 1
MAX_WORKERS = 1024
# The cells that a dataset shares with its workers. Each has a flag that says that its next pass starts at RESUME.
EPOCH, RESUME, HIDDEN, FLAGS = range(4)


class Link:
    """One process's way to the daemons. A fork leaves its thread behind, so each process makes its own."""

    def __init__(self, daemons: Daemons, private: PrivateDaemon | None) -> None:
        self._private = private  # so that it ends after the connection
        self.daemons, self.background, self.owner = daemons, Background(daemons.close), os.getpid()
        self.close = weakref.finalize(self, Link._close, self.background, self.owner)
        self.background.wait(daemons.open())

    @staticmethod
    def _close(background: Background, owner: int) -> None:
        if os.getpid() == owner:
            background.stop()


class Replay:
    """What the datasets of all frameworks share."""

    def __init__(
        self,
        name: str,
        *,
        config: PathLike | None = None,
        url: str | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        seed: int | None = None,
        batch_size: int | None = None,
        fingerprint: str | None = None,
        binary: PathLike | None = None,
        prefix: str = "streamd",
        timeout: float | None = 60,
        **options: Any,
    ) -> None:
        """With config, starts a private daemon: binary, $STREAMD_BIN or streamd. Otherwise uses those at url.

        seed and batch_size override the config's. With no daemon to ask for timeout seconds, it raises
        ConnectionError. Other options go to nats.connect.
        """
        if config is not None and url is not None:
            raise ValueError("give either config, to start a daemon, or url, to use running ones")
        if (rank is None) != (world_size is None):
            raise ValueError("rank and world_size go together; give both")
        if unknown := sorted(options.keys() - inspect.signature(Client.connect).parameters.keys()):
            raise TypeError(f"neither Dataset nor nats.connect takes {unknown[0]}=; a dataset's keys go in its config")
        self._daemon = None if config is None else PrivateDaemon(config, name, binary)
        if self._daemon:
            url, prefix = self._daemon.url, self._daemon.prefix
            options |= {"token": self._daemon.token, "max_reconnect_attempts": 2}  # a paused trainer is cut off
        self._url, self._subject, self._options = url, f"{prefix}.datasets.{name}", options
        self._timeout = math.inf if timeout is None else timeout
        self._is_private, self._is_closed = config is not None, False
        self._given_place = None if rank is None or world_size is None else (int(rank), int(world_size))
        self._overrides = {key: int(n) for key, n in [("seed", seed), ("batch_size", batch_size)] if n is not None}
        self._link: Link | None = None
        self._info: Json = {"fingerprint": fingerprint} if fingerprint else {}
        self._lengths: dict[tuple[int, int], int] = {}
        self._store: Any = np.zeros(FLAGS + MAX_WORKERS, np.int64)
        self._next = self._skipped = 0
        self._own_start: int | None = None  # of a worker whose own state has been loaded
        try:
            len(self)
        except BaseException:
            self.close()
            raise

    @property
    def _cells(self) -> Any:
        return self._store

    def _place(self) -> tuple[int, int]:
        """Returns the rank and the world size."""
        return self._given_place or (0, 1)

    def _worker(self) -> tuple[int, int] | None:
        """Returns which of how many processes this is that share a rank's batches."""
        return None

    def _order(self) -> Json:
        return dict(zip(("rank", "world_size"), self._place(), strict=True)) | self._overrides

    def _connect(self) -> Link:
        if self._is_closed:
            raise ValueError("the dataset is closed")
        if self._link is None or self._link.owner != os.getpid():
            pinned = self._info or None
            daemons = Daemons(self._url, self._subject, pinned, self._timeout, self._is_private, self._options)
            self._link = Link(daemons, self._daemon)
        return self._link

    def __len__(self) -> int:
        """Returns how many batches this rank has in a whole epoch."""
        if (place := self._place()) not in self._lengths:
            link = self._connect()
            self._info = link.background.wait(link.daemons.describe(self._order(), place[0]))
            self._lengths[place] = self._info["batches"]
            if not self._lengths[place]:
                log.warning("rank %d gets no batch of the %d samples", place[0], self._info["samples"])
        return self._lengths[place]

    @property
    def classes(self) -> list[str]:
        """The name of each label."""
        return list(self._info["classes"])

    @property
    def fingerprint(self) -> str:
        return str(self._info["fingerprint"])

    @property
    def skipped_videos(self) -> int:
        """How many were left out at the start, because they cannot be read."""
        return int(self._info["skipped_videos"])

    @property
    def skipped_samples(self) -> int:
        """How many rows of the batches consumed so far have stood in for ones that could not be read."""
        return self._skipped

    @property
    def epoch(self) -> int:
        return int(self._cells[EPOCH])

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order and the random draws of the next pass. A resumed epoch keeps its place."""
        if epoch < 0:
            raise ValueError(f"epochs count from 0, so there is no epoch {epoch}")
        if epoch == self.epoch:
            return
        if self._cells[FLAGS] and 0 < self._cells[RESUME] < len(self):
            log.warning("set_epoch(%d) drops the rest of epoch %d; to resume, begin at data.epoch", epoch, self.epoch)
        self._move(epoch, 0)

    def _move(self, epoch: int, batch: int) -> None:
        cells, self._next = self._cells, batch
        cells[EPOCH], cells[RESUME], cells[HIDDEN], cells[FLAGS:] = epoch, batch, 0, 1

    def _identity(self) -> Json:
        info = self._info
        settings = {"world_size": self._place()[1], "seed": info["seed"], "batch_size": info["batch_size"]}
        return settings | {"files": info["parts"]["files"], "config": info["parts"]["config"]}

    def state_dict(self) -> Json:
        """Returns the epoch and how many of its batches have been consumed, as plain values."""
        place = {"version": STATE_VERSION, "epoch": self.epoch, "batch": self._next, "batches": len(self)}
        return place | {"of_worker": self._worker() is not None} | self._identity()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass yield the rest of the saved epoch. The state of any rank serves all."""
        if state.get("version") != STATE_VERSION:
            raise ValueError(f"the state has version {state.get('version')}; this client reads {STATE_VERSION}")
        epoch, batch, is_over = state["epoch"], state["batch"], state["batch"] >= state["batches"]
        changed = [
            f"{key} was {state[key]}, and is {now}" for key, now in self._identity().items() if state[key] != now
        ]
        if changed and batch > 0 and not is_over:
            raise ValueError(f"the epoch cannot be resumed: {'; '.join(changed)}; use set_epoch to begin one anew")
        if is_over and self.epoch == epoch + 1 and not self._cells[RESUME] and self._next == 0:
            return  # a loader that restores lazily must not undo set_epoch
        if is_over:
            batch = len(self)
        if worker := self._worker():
            self._cells[EPOCH], self._own_start = epoch, batch + (0 if state["of_worker"] else worker[0])
        else:
            self._move(epoch, batch)

    def _count(self, samples: list[Sample]) -> None:
        self._skipped += sum(sample.skipped is not None for sample in samples)

    def _reach(self, epoch: int, following: int) -> None:
        if epoch == self.epoch:
            self._next = following

    def _begin(self) -> Iterator[tuple[int, int, NDArray[np.uint8]]]:
        """Starts a pass, which yields the epoch, the number and the body of each of this process's batches."""
        worker, every = self._worker() or (0, 1)
        first = worker + (int(self._cells[RESUME]) if self._cells[FLAGS + worker] else 0)
        if worker == 0:
            self._cells[HIDDEN] = 0
        self._cells[FLAGS + worker] = self._cells[FLAGS + every :] = 0
        self._next, self._own_start = first if self._own_start is None else self._own_start, None
        order = self._order() | {"epoch": self.epoch, "every": every}
        return self._fetch(order, range(self._next, len(self), every), order["rank"] * every + worker)

    def _fetch(self, order: Json, numbers: range, lane: int) -> Iterator[tuple[int, int, NDArray[np.uint8]]]:
        link, following = self._connect(), numbers.stop
        overlaps = not self._worker()  # the next fetch with the caller's work, as a DataLoader does by itself
        asked: Future[NDArray[np.uint8]] | None = None

        def ask(number: int) -> "Future[NDArray[np.uint8]]":
            return link.background.start(link.daemons.batch(order | {"batch": number}, lane))

        try:
            for number in numbers:
                self._connect()
                body, following = (asked or ask(number)).result(), number + numbers.step
                asked = ask(following) if overlaps and following in numbers else None
                self._reach(order["epoch"], following)
                yield order["epoch"], number, body
        finally:
            if following in numbers and link.close.alive and link.owner == os.getpid():
                expected = order | {"batch": following + numbers.step if asked else following}
                stopping = link.background.start(self._abandon(link, asked, expected))
                if not overlaps:  # a worker may be about to exit
                    wait([stopping], timeout=1)

    @staticmethod
    async def _abandon(link: Link, asked: "Future[NDArray[np.uint8]] | None", expected: Json) -> None:
        if asked:
            await asyncio.gather(asyncio.wrap_future(asked), return_exceptions=True)
        await link.daemons.stop(expected)

    def close(self) -> None:
        """Disconnects, and stops a private daemon. Batches that are kept stay valid."""
        self._is_closed = True
        if self._link:
            self._link.close()
        if self._daemon:
            self._daemon.stop()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> Json:
        """A copy, such as a spawned worker's, uses the daemon and does not own it."""
        return self.__dict__ | {"_link": None, "_daemon": None}


@dataclass(frozen=True, eq=False)
class Batch(Message):
    """A message that unpacks into its image and its labels. Its arrays are the caller's to change."""

    def __iter__(self) -> Iterator[Array]:
        return iter((self.image, self.labels))


class Dataset(Replay):
    """Yields an epoch's batches as NumPy arrays."""

    def __iter__(self) -> Iterator[Batch]:
        return (self._wrap(body) for _, _, body in self._begin())

    def _wrap(self, body: NDArray[np.uint8]) -> Batch:
        batch = Batch(**vars(parse(self._subject, body, False)))
        self._count(batch.samples)
        return batch
