"""A dataset's samples in any order, and any frames of its videos."""

import hashlib
import json
import math
import operator
import os
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any, SupportsFloat, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from ._base import EPOCH, BaseDataset
from ._batch import read_batch
from ._daemons import Json
from ._device_array import Body
from ._item import Item
from ._private import PathLike

MAX_FRAMES = 4096
MAX_ASKED = 64  # requests at a time
SEEDS = 1 << 53
SLOTS = 1025  # one for the main process, and one for each of its workers
# The cells that a dataset shares with its workers: the calls of set_epoch, and each slot's two counts.
RESTARTS, READS, SKIPS = EPOCH + 1, EPOCH + 2, EPOCH + 2 + SLOTS


class Samples(BaseDataset):
    """Gives any sample by its number, as NumPy arrays.

    A sample's first reading after set_epoch is what Dataset gives in that epoch. Each later one draws anew.
    """

    _cell_count = SKIPS + SLOTS

    def _start(self) -> None:
        if "batch_size" in self._overrides:
            raise TypeError("Samples takes no batch_size=; give that to the DataLoader")
        self._seen: set[Hashable] = set()
        self._seen_in: tuple[int, int] | None = None  # which process, after which call of set_epoch
        self._repeats = False
        self._describe()

    def __len__(self) -> int:
        """Returns how many samples there are, for all ranks together."""
        return int(self._info["samples"])

    def __getitem__(self, index: SupportsIndex) -> Item:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Iterable[SupportsIndex]) -> list[Item]:
        """Returns several, which are decoded in parallel."""
        numbers = [self._number(index) for index in indices]
        seeds, most = self._draw(numbers), self._info["max_batch_size"]
        parts = [slice(first, first + most) for first in range(0, len(numbers), most)]
        bodies = self._ask([{"samples": numbers[part], "seeds": seeds[part]} for part in parts])
        items = [item for part, body in zip(parts, bodies, strict=True) for item in self._split(body, len(seeds[part]))]
        self._cells[SKIPS + self._slot()] += sum(item.sample.skipped is not None for item in items)
        return items

    def read(
        self,
        path: PathLike,
        *,
        indices: Iterable[SupportsIndex] | None = None,
        seconds: Iterable[SupportsFloat] | None = None,
    ) -> Any:
        """Returns what the pipeline makes of some frames of one of the dataset's videos, as one clip in that order.

        Both count from the video's first frame, whatever fps, start and end say. A time gives the frame shown then.
        """
        request: Json = {"path": os.fsdecode(path)}
        if indices is not None and seconds is None:
            frames = request["indices"] = [operator.index(each) for each in indices]
        elif seconds is not None and indices is None:
            frames = request["seconds"] = [float(each) for each in seconds]
            if not all(map(math.isfinite, frames)):
                raise ValueError("seconds must be finite numbers")
        else:
            raise ValueError("give either indices= or seconds=")
        if not 1 <= len(frames) <= MAX_FRAMES:
            raise ValueError(f"a clip has from 1 to {MAX_FRAMES} frames, not {len(frames)}")
        [body] = self._ask([request | {"seed": self._draw([request["path"]])[0]}])
        return self._split(body, 1)[0][0]

    @cached_property
    def _contents(self) -> Json:
        return dict(json.loads(self._ask([{"contents": True}])[0].tobytes()))

    @cached_property
    def labels(self) -> Any:
        """Each sample's label, as an item has it. It decodes nothing, so a sampler's weights can be made from it."""
        return self._list_labels()

    def _list_labels(self) -> NDArray[Any]:
        entries = self._contents["entries"]
        if self._contents["multi_label"]:
            labels = np.zeros((len(entries), len(self.classes)), np.float32)
            for hot, entry in zip(labels, entries, strict=True):
                hot[entry.get("labels", [])] = 1
            return labels.repeat([each["samples"] for each in entries], 0)
        return np.array([each["label"] for each in entries], np.int64).repeat([each["samples"] for each in entries])

    @cached_property
    def paths(self) -> list[str]:
        """Each sample's video."""
        return [each["path"] for each in self._contents["entries"] for _ in range(each["samples"])]

    @property
    def skipped_samples(self) -> int:
        """How many of the samples read so far, here or in workers, have stood in for ones that could not be read."""
        return int(self._cells[SKIPS:].sum())

    def set_epoch(self, epoch: int) -> None:
        """Starts the random draws of an epoch from their beginning, here and in workers that are running."""
        super().set_epoch(epoch)
        self._cells[READS:SKIPS] = 0
        self._cells[RESTARTS] += 1

    def _number(self, index: SupportsIndex) -> int:
        number = operator.index(index)
        if not -len(self) <= number < len(self):
            raise IndexError(f"the dataset has {len(self)} samples, so there is no sample {number}")
        return number % len(self)

    def _slot(self) -> int:
        worker = self._worker()
        return 1 + worker[0] % (SLOTS - 1) if worker else 0

    def _draw(self, keys: Iterable[Hashable]) -> list[int]:
        """Returns the seed for each reading: the dataset's own for the first of a key, and otherwise a new one.

        Which worker or rank gets to a key first is a race, so each goes by its own readings alone. Once it knows that
        the sampler repeats itself, another may have read any key, and so all its seeds are new.
        """
        cells, slot, seed = self._cells, self._slot(), int(self._info["seed"])
        rank, world_size = self._place()
        reads, is_one_of_many = int(cells[READS + slot]), slot > 0 or world_size > 1
        if (now := (os.getpid(), int(cells[RESTARTS]))) != self._seen_in:
            self._seen, self._seen_in, self._repeats = set(), now, reads > 0  # by the worker of an earlier pass
        self._repeats |= int(cells[READS + 1 : SKIPS].sum()) >= len(self)
        seeds = []
        for key in keys:
            reads += 1
            self._repeats |= key in self._seen
            if key in self._seen or (is_one_of_many and self._repeats):
                digest = hashlib.sha256(f"{seed} {rank} {slot} {reads}".encode()).digest()
                seeds.append(int.from_bytes(digest, "little") % SEEDS)
            else:
                self._seen.add(key)
                seeds.append(seed)
        cells[READS + slot] = reads
        return seeds

    def _ask(self, requests: list[Json]) -> list[Body]:
        link, order = self._connect(), {"epoch": self.epoch}
        worker, workers = self._worker() or (0, 1)
        lane = self._place()[0] * workers + worker
        bodies = []
        for first in range(0, len(requests), MAX_ASKED):
            some = [order | each for each in requests[first : first + MAX_ASKED]]
            bodies += link.background.wait(link.daemons.batches(some, lane))
        return bodies

    def _split(self, body: Body, count: int) -> list[Item]:
        batch = read_batch(self._subject, body)
        return Item._split(batch, batch._images(), count)
