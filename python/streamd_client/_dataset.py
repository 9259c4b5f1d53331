"""Batches of recorded video, in epochs that can be resumed."""

import asyncio
import json
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, wait
from typing import Any

from ._base import EPOCH, Link
from ._batch import Batch, read_batch
from ._changes import changes, new_defaults
from ._connection import log
from ._daemons import Json
from ._device_array import Body
from ._passes import CHOSEN, RESUME, Passes

STATE_VERSION = 1


class Replay(Passes):
    """What the iterable datasets of all frameworks share."""

    def _identity(self) -> Json:
        info = self._info
        settings = {"world_size": self._place()[1], "seed": info["seed"], "batch_size": info["batch_size"]}
        # The summary follows the config's digest, since some savers load a state only into one with the same keys.
        summary = json.dumps(info.get("summary", {}), separators=(",", ":"))
        return settings | {"files": info["parts"]["files"], "config": f"{info['parts']['config']} {summary}"}

    def state_dict(self) -> Json:
        """Returns the epoch and how many of its batches have been consumed, as plain values."""
        epoch, batch = self._position()
        place = {"version": STATE_VERSION, "epoch": epoch, "batch": batch, "batches": len(self)}
        return place | {"of_worker": self._worker() is not None} | self._identity()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass yield the rest of the saved epoch. The state of any rank serves all."""
        if state.get("version") != STATE_VERSION:
            raise ValueError(f"the state has version {state.get('version')}; this client reads {STATE_VERSION}")
        epoch, batch, is_over = state["epoch"], state["batch"], state["batch"] >= state["batches"]
        if batch > 0 and not is_over:
            batch = self._resume_at(state)
        if is_over and self._cells[CHOSEN] and not self._cells[RESUME] and self._position() == (epoch + 1, 0):
            return  # a loader that restores lazily must not undo set_epoch
        if is_over:
            batch = len(self)
        if worker := self._worker():
            self._cells[EPOCH], self._own_start = epoch, batch + (0 if state["of_worker"] else worker[0])
        else:
            self._move(epoch, batch)

    def _resume_at(self, state: Mapping[str, Any]) -> int:
        """Returns the batch with which a saved epoch goes on."""
        if changed := changes(state, self._identity()):
            raise ValueError(f"the epoch cannot be resumed: {'; '.join(changed)}; use set_epoch to begin one anew")
        former = new_defaults(state, self._identity())
        is_reordered = "clip.short" in former  # the short videos join the epoch
        if former:
            log.warning(
                "the state is from a version with other defaults, so its epoch %s; for that version's batches, set %s",
                "begins anew, with the short videos" if is_reordered else "goes on at even places",
                " and ".join(f"{key} to {value}" for key, value in former.items()),
            )
        return 0 if is_reordered else int(state["batch"])

    def _begin(self) -> Iterator[tuple[int, int, Body]]:
        """Starts a pass, which yields the epoch, the number and the body of each of this process's batches."""
        worker, every = self._worker() or (0, 1)
        epoch, numbers = self._begin_pass()
        order = self._order() | {"epoch": epoch, "every": numbers.step}
        return self._fetch(order, numbers, order["rank"] * every + worker)

    def _fetch(self, order: Json, numbers: range, lane: int) -> Iterator[tuple[int, int, Body]]:
        link, following = self._connect(), numbers.stop
        overlaps = not self._worker()  # the next fetch with the caller's work, as a DataLoader does by itself
        asked: Future[Body] | None = None

        def ask(number: int) -> "Future[Body]":
            return link.background.start(link.daemons.batch(order | {"batch": number}, lane))

        try:
            for number in numbers:
                self._connect()
                body, following = link.daemons.trainer.wait(asked or ask(number)), number + numbers.step
                asked = ask(following) if overlaps and following in numbers else None
                self._reach(order["epoch"], following)
                yield order["epoch"], number, body
            if not numbers and not self._worker():
                self._reach(order["epoch"], following)
        finally:
            if following in numbers and link.close.alive and link.owner == os.getpid():
                expected = order | {"batch": following + numbers.step if asked else following}
                stopping = link.background.start(self._abandon(link, asked, expected))
                if not overlaps:  # a worker may be about to exit
                    wait([stopping], timeout=1)

    @staticmethod
    async def _abandon(link: Link, asked: "Future[Body] | None", expected: Json) -> None:
        if asked:
            await asyncio.gather(asyncio.wrap_future(asked), return_exceptions=True)
        await link.daemons.stop(expected)


class Dataset(Replay):
    """Yields an epoch's batches as NumPy arrays."""

    def __iter__(self) -> Iterator[Batch]:
        return (self._wrap(body) for _, _, body in self._begin())

    def _wrap(self, body: Body) -> Batch:
        batch = read_batch(self._subject, body)
        self._count(batch.samples)
        return batch
