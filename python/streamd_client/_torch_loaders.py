"""Counts the batches that a DataLoader gives its loop.

Workers fetch ahead, so they cannot tell a peek at a short epoch from a whole pass, and PyTorch tells a dataset nothing
in the trainer's process. So the loaders' iterator is wrapped. For any other dataset it does just what it did.
"""

import functools
from typing import Any

from torch.utils.data.dataloader import _BaseDataLoaderIter

from ._base import EPOCH
from ._passes import CHOSEN, START, Passes


def watch_loaders() -> None:
    fetch = _BaseDataLoaderIter.__next__

    @functools.wraps(fetch)
    def counted(iterator: Any) -> Any:
        data = getattr(iterator, "_dataset", None)
        if not isinstance(data, Passes) or not iterator._num_workers:
            return fetch(iterator)
        try:
            batch = fetch(iterator)
        except StopIteration:
            _give(data, len(data), iterator._num_workers)
            raise
        _give(data, int(data._cells[START]) + iterator._num_yielded, iterator._num_workers)
        return batch

    _BaseDataLoaderIter.__next__ = counted  # type: ignore[method-assign,assignment,unused-ignore]


def _give(data: Passes, count: int, workers: int) -> None:
    epoch = int(data._cells[EPOCH])
    data._hand_over(epoch, count, workers)
    if count >= len(data) and not data._cells[CHOSEN]:
        data._reached = (epoch, len(data))
