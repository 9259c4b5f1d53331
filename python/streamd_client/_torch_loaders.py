"""Counts the batches that a DataLoader gives its loop.

Workers fetch ahead, so they cannot tell a peek at a short epoch from a whole pass, and PyTorch tells a dataset nothing
in the trainer's process. So the loaders' iterator is wrapped. For any other dataset it does just what it did.
"""

import functools
from typing import Any

from torch.utils.data import dataloader

from ._base import EPOCH
from ._passes import CHOSEN, START, Passes


def watch_loaders() -> bool:
    """Returns False for a PyTorch that has no such iterator, which is private. Then the workers count."""
    base: Any = getattr(dataloader, "_BaseDataLoaderIter", None)
    if not hasattr(base, "__next__"):
        return False
    fetch = base.__next__

    @functools.wraps(fetch)
    def counted(iterator: Any) -> Any:
        data = getattr(iterator, "_dataset", None)
        if not isinstance(data, Passes) or not iterator._num_workers:
            return fetch(iterator)
        try:
            batch = fetch(iterator)
        except StopIteration:
            _give(data, len(data))
            raise
        _give(data, int(data._cells[START]) + iterator._num_yielded)
        return batch

    base.__next__ = counted
    return True


def _give(data: Passes, count: int) -> None:
    epoch = int(data._cells[EPOCH])
    data._hand_over(epoch, count)
    if count >= len(data) and not data._cells[CHOSEN]:
        data._reached = (epoch, len(data))
