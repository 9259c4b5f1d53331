"""streamd's datasets for PyTorch."""

from collections.abc import Iterator
from typing import NoReturn

from torch.utils.data import IterableDataset, get_worker_info

from ._base import EPOCH
from ._daemons import Json
from ._dataset import Replay
from ._device_array import Body
from ._message import Sample
from ._passes import CHOSEN, HIDDEN
from ._torch_base import TorchDataset
from ._torch_batch import Batch, read_batch
from ._torch_handover import hand_over_in_place
from ._torch_loaders import watch_loaders
from ._torch_samples import Item, Samples

__all__ = ["Batch", "Dataset", "Item", "Samples"]

_are_loaders_watched = watch_loaders()
hand_over_in_place()


class Dataset(TorchDataset, Replay, IterableDataset[Batch]):  # type: ignore[misc,unused-ignore]
    """Yields an epoch's batches as tensors. Its rank and world size are torch.distributed's unless given."""

    def __iter__(self) -> Iterator[Batch]:
        return (self._wrap(*each) for each in self._begin())

    def __getitem__(self, _: object) -> NoReturn:
        raise NotImplementedError(
            "a Dataset is only looped over; for data[i], a Subset or a Sampler, use streamd_client.torch.Samples"
        )

    def _wrap(self, epoch: int, number: int, body: Body) -> Batch:
        if self._worker():
            return read_batch(self._subject, body, [(self._name, epoch, number)])
        batch = read_batch(self._subject, body, [])
        self._count(batch.samples)
        return batch

    def _receive(self, epoch: int, number: int, samples: list[Sample]) -> None:
        """Hears of a look into a batch that a worker has fetched."""
        if self._worker():
            self._cells[HIDDEN] = 1
            return
        self._count(samples)
        has_moved_on = not self._cells[CHOSEN] and self._reached == (epoch, len(self))
        if epoch == self._cells[EPOCH] and not has_moved_on:
            self._reached = (epoch, number + 1)

    def _is_watched(self) -> bool:
        worker = get_worker_info()
        return _are_loaders_watched and worker is not None and worker.dataset is self

    def state_dict(self) -> Json:
        if self._cells[HIDDEN] and not self._worker():
            raise RuntimeError(
                "the DataLoader's workers take the batches apart, so the consumed ones cannot be counted here; "
                "save the state of torchdata's StatefulDataLoader instead, or use num_workers=0"
            )
        return super().state_dict()
