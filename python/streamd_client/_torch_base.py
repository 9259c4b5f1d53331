"""What PyTorch adds to every kind of dataset: ranks, workers, and an epoch that the workers share."""

import os
import uuid
import weakref
from typing import Any

import torch
import torch.distributed
from torch.utils.data import get_worker_info

from ._base import BaseDataset, Link
from ._daemons import Json
from ._message import Sample

_datasets: "weakref.WeakValueDictionary[str, TorchDataset]" = weakref.WeakValueDictionary()


class TorchDataset(BaseDataset):
    """Its rank and world size are torch.distributed's unless given."""

    _name = ""
    _owner: int | None = None  # the process that made the cells
    _last_place: tuple[int, int] | None = None

    @property
    def _cells(self) -> Any:
        self._claim()
        return self._store

    def _claim(self) -> None:
        """Puts the cells into shared memory, where persistent workers see set_epoch, and no other rank or copy does."""
        if self._owner != os.getpid() and not self._worker():
            if _datasets.get(self._name) is self:
                del _datasets[self._name]
            self._owner, self._name = os.getpid(), uuid.uuid4().hex
            self._store = torch.tensor(self._store.tolist(), dtype=torch.int64, device="cpu").share_memory_()
            _datasets[self._name] = self

    def _connect(self) -> Link:
        self._claim()
        return super()._connect()

    def _place(self) -> tuple[int, int]:
        if self._given_place:
            return self._given_place
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            return torch.distributed.get_rank(), torch.distributed.get_world_size()
        if self._last_place and self._worker():
            return self._last_place
        return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))

    def _worker(self) -> tuple[int, int] | None:
        worker = get_worker_info()
        return (worker.id, worker.num_workers) if worker else None

    def _receive(self, epoch: int, number: int, samples: list[Sample]) -> None:
        """Hears of a look into a batch that a worker has fetched."""
        self._count(samples)

    def __getstate__(self) -> Json:
        self._claim()
        return super().__getstate__() | {"_owner": None, "_last_place": self._place()}  # a worker has no process group

    def __setstate__(self, state: Json) -> None:
        self.__dict__ = state
        if _datasets.setdefault(self._name, self) is not self:
            self._claim()


def _claim_all() -> None:
    for dataset in list(_datasets.values()):
        dataset._claim()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_claim_all)
