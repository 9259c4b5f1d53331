"""streamd's datasets for PyTorch."""

from collections.abc import Callable, Iterator
from typing import NoReturn

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch.utils.data import IterableDataset
from torch.utils.data._utils.collate import default_collate_fn_map

from ._daemons import Json
from ._dataset import HIDDEN, Replay
from ._message import Sample, map_boxes, parse
from ._torch_base import TorchDataset, _datasets

__all__ = ["Batch", "Dataset"]


class Batch:
    """Unpacks into its image and its labels. It counts as consumed when it is first looked into."""

    def __init__(
        self, tensors: list[torch.Tensor], samples: list[Sample], layout: str, receipt: list[tuple[str, int, int]]
    ) -> None:
        self._tensors, self._samples, self.layout, self._receipt = tensors, samples, layout, receipt

    def _look(self) -> list[torch.Tensor]:
        if self._receipt:
            name, epoch, number = self._receipt.pop()
            if (dataset := _datasets.get(name)) is not None:
                dataset._receive(epoch, number, self._samples)
        return self._tensors

    @property
    def image(self) -> torch.Tensor:
        return self._look()[0]

    @property
    def labels(self) -> torch.Tensor:
        """int64, and -1 for a video with no class."""
        return self._look()[1]

    @property
    def padding(self) -> torch.Tensor:
        """Which rows only fill the batch up, and so are to be left out of a score."""
        return self._look()[2]

    @property
    def samples(self) -> list[Sample]:
        self._look()
        return self._samples

    def __iter__(self) -> Iterator[torch.Tensor]:
        return iter(self._look()[:2])

    def __getitem__(self, index: int) -> torch.Tensor:
        return self._look()[:2][index]

    def __len__(self) -> int:
        return 2

    def map_boxes(self, row: int, boxes: ArrayLike) -> torch.Tensor:
        """Takes x1, y1, x2, y2 in a row's source frame into the image. One that lies outside has no area."""
        return torch.from_numpy(map_boxes(boxes, self.samples[row], self.layout, self.image.shape))

    def _with(self, change: Callable[[torch.Tensor], torch.Tensor]) -> "Batch":
        return Batch([change(each) for each in self._tensors], self._samples, self.layout, self._receipt)

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> "Batch":
        return self._with(lambda each: each.to(device, non_blocking=non_blocking))

    def pin_memory(self) -> "Batch":
        return self._with(lambda each: each.pin_memory())


def _refuse_to_collate(*_: object, **__: object) -> NoReturn:
    raise TypeError("streamd's samples come in batches already; use DataLoader(dataset, batch_size=None)")


default_collate_fn_map[Batch] = _refuse_to_collate


class Dataset(TorchDataset, Replay, IterableDataset[Batch]):  # type: ignore[misc,unused-ignore]
    """Yields an epoch's batches as tensors. Its rank and world size are torch.distributed's unless given."""

    def __iter__(self) -> Iterator[Batch]:
        return (self._wrap(*each) for each in self._begin())

    def _wrap(self, epoch: int, number: int, body: NDArray[np.uint8]) -> Batch:
        message = parse(self._subject, body, False, widen=False)
        if self._info["dtype"] == "bfloat16":
            image = torch.from_numpy(message.image.view(np.int16)).view(torch.bfloat16)
        else:
            image = torch.from_numpy(message.image)
        tensors = [image, torch.from_numpy(message.labels), torch.from_numpy(message.padding)]
        if not self._worker():
            self._count(message.samples)
        return Batch(tensors, message.samples, message.layout, [(self._name, epoch, number)] if self._worker() else [])

    def _receive(self, epoch: int, number: int, samples: list[Sample]) -> None:
        """Hears of a look into a batch that a worker has fetched."""
        if self._worker():
            self._cells[HIDDEN] = 1
        else:
            self._count(samples)
            self._reach(epoch, number + 1)

    def state_dict(self) -> Json:
        if self._cells[HIDDEN] and not self._worker():
            raise RuntimeError(
                "the DataLoader's workers take the batches apart, so the consumed ones cannot be counted here; "
                "save the state of torchdata's StatefulDataLoader instead, or use num_workers=0"
            )
        return super().state_dict()
