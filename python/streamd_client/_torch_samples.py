"""The map-style dataset for PyTorch, and how a DataLoader puts its samples together."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch.utils.data import Dataset
from torch.utils.data._utils.collate import collate, default_collate_fn_map

from . import _item, _samples
from ._device_array import Body
from ._torch_base import TorchDataset
from ._torch_batch import Batch, Contents, pin, read_batch
from ._torch_device import combine


class Item(_item.Item):
    """A sample as tensors."""

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> "Item":
        return self._with(lambda each: each.to(device, non_blocking=non_blocking))

    def pin_memory(self) -> "Item":
        return self._with(pin)

    def _with(self, change: Callable[[torch.Tensor], torch.Tensor]) -> "Item":
        return self._split(Batch(join([self]), [])._with(change), self.outputs, 1)[0]


class Stack(Batch):
    """A batch with one label for each sample, in whose images a sample's crops make a second axis."""

    def __getitem__(self, key: str | int | slice) -> Any:
        rows = super().__getitem__(key)
        if not isinstance(key, str) or (crops := len(rows) // len(self.labels)) == 1:
            return rows
        if isinstance(rows, list):
            return [rows[first : first + crops] for first in range(0, len(rows), crops)]
        return rows.unflatten(0, (-1, crops))

    def map_boxes(self, *arguments: Any, **options: Any) -> Any:
        """As a batch's. The row counts crops, as `samples` does."""
        return Batch(self._contents, []).map_boxes(*arguments, **options)

    def _with(self, change: Callable[[torch.Tensor], torch.Tensor]) -> "Stack":
        return Stack(super()._with(change)._contents, [])


def join(items: Sequence[Item]) -> Contents:
    """Has one label for each item. It copies no image if the items are all of one batch's, in its order."""
    batch = items[0]._batch
    whole: Contents = batch._contents
    labels = torch.stack([item.label for item in items])
    padding = torch.tensor([item.sample.padding for item in items], device=whole.padding.device)
    if [(item._batch, item._position) for item in items] == [(batch, i) for i in range(items[0]._count)]:
        return replace(whole, labels=labels, padding=padding)
    images, shapes, outputs = {}, {}, {}
    for name, output in whole.outputs.items():
        rows = [row for item in items for row in item._images[name][item._rows(name)]]
        if name in whole.shapes:
            images[name] = combine(torch.cat, [row.reshape(-1) for row in rows])
            shapes[name] = [list(row.shape) for row in rows]
        elif other := next((row.shape for row in rows if row.shape != rows[0].shape), None):
            raise ValueError(
                f"the samples of a batch must have one shape, but these have {list(rows[0].shape)} and {list(other)}; "
                "end the pipeline with a crop or a letterbox, or set ragged: true"
            )
        else:
            images[name] = combine(torch.stack, rows)
        samples = [each for item in items for each in item._outputs[name].samples[item._rows(name)]]
        outputs[name] = replace(output, samples=samples)
    return Contents(images, shapes, outputs, labels, padding)


def _collate(items: Sequence[Any], *, collate_fn_map: Any = None) -> Any:
    if all(isinstance(item, Item) for item in items):
        return Stack(join(items), [])
    return collate([tuple(item) for item in items], collate_fn_map=collate_fn_map)  # some are another dataset's


default_collate_fn_map[Item] = _collate


class Samples(TorchDataset, _samples.Samples, Dataset[_item.Item]):  # type: ignore[misc,unused-ignore]
    """Gives any sample by its number, as tensors, so it works with any Sampler.

    A sample's first reading after set_epoch is what Dataset gives in that epoch. Each later one draws anew.
    """

    @cached_property
    def labels(self) -> torch.Tensor:
        """Each sample's label, as an item has it. It decodes nothing, so a sampler's weights can be made from it."""
        return torch.from_numpy(self._list_labels())

    def _split(self, body: Body, count: int) -> list[_item.Item]:
        batch = read_batch(self._subject, body, [])
        return list(Item._split(batch, batch.outputs, count))
