"""Batches of recorded video, in epochs that can be resumed."""

import asyncio
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, wait
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._base import EPOCH, BaseDataset, Link
from ._batch import Batch, read_batch
from ._connection import log
from ._daemons import Json

STATE_VERSION = 1
MAX_WORKERS = 1024
# The cells that a dataset shares with its workers. Each has a flag that says that its next pass starts at RESUME.
RESUME, HIDDEN, FLAGS = range(EPOCH + 1, EPOCH + 4)


class Replay(BaseDataset):
    """What the iterable datasets of all frameworks share."""

    _cell_count = FLAGS + MAX_WORKERS

    def _start(self) -> None:
        self._lengths: dict[tuple[int, int], int] = {}
        self._next = 0
        self._own_start: int | None = None  # of a worker whose own state has been loaded
        len(self)

    def __len__(self) -> int:
        """Returns how many batches this rank has in a whole epoch."""
        if (place := self._place()) not in self._lengths:
            self._lengths[place] = self._describe()["batches"]
            if not self._lengths[place]:
                log.warning("rank %d gets no batch of the %d samples", place[0], self._info["samples"])
        return self._lengths[place]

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


class Dataset(Replay):
    """Yields an epoch's batches as NumPy arrays."""

    def __iter__(self) -> Iterator[Batch]:
        return (self._wrap(body) for _, _, body in self._begin())

    def _wrap(self, body: NDArray[np.uint8]) -> Batch:
        batch = read_batch(self._subject, body)
        self._count(batch.samples)
        return batch
