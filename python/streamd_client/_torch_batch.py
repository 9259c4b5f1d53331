"""A dataset's batch, as PyTorch tensors."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NoReturn, overload

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch.utils.data._utils.collate import default_collate_fn_map

from ._boxes import map_and_keep, map_boxes
from ._device_array import Body, DeviceArray
from ._message import Output, Sample, find_output, parse
from ._rows import SHAPES, read_shapes, unflatten
from ._safetensors import Array, is_bfloat16
from ._torch_base import _datasets
from ._torch_device import from_device

Receipt = list[tuple[str, int, int]]
"""A dataset's name in `_datasets`, an epoch and a batch's number, until the dataset has been told of them."""


@dataclass(frozen=True)
class Contents:
    """A ragged image stays flat here, so that it moves to another process or device in one piece."""

    images: dict[str, torch.Tensor]
    shapes: dict[str, list[list[int]]]  # of the rows of those that are ragged
    outputs: dict[str, Output]
    labels: torch.Tensor
    padding: torch.Tensor


class Batch:
    """Unpacks into its image, or a list of its outputs, and its labels. It counts as consumed when it is first read."""

    def __init__(self, contents: Contents, receipt: Receipt) -> None:
        self._contents, self._receipt = contents, receipt
        first = next(iter(contents.outputs.values()))
        self._samples, self.layout = first.samples, first.layout

    def _look(self) -> Contents:
        if self._receipt:
            name, epoch, number = self._receipt.pop()
            dataset: Any = _datasets.get(name)
            if dataset is not None:
                dataset._receive(epoch, number, self._samples)
        return self._contents

    @property
    def image(self) -> Any:
        """A tensor, or with `ragged` a list of one for each row."""
        if "image" not in self.outputs:
            raise AttributeError(f"the batch has no image, only {list(self.outputs)}; take one as batch[name]")
        return self["image"]

    @property
    def tensors(self) -> dict[str, Any]:
        """Each output's image by its name."""
        return {name: self[name] for name in self.outputs}

    @property
    def outputs(self) -> dict[str, Output]:
        """Each output's own layout, color and samples."""
        return self._look().outputs

    @property
    def labels(self) -> torch.Tensor:
        """int64, and -1 for a video with no class. With `multi_label`, float32 [rows, classes] of 0 and 1."""
        return self._look().labels

    @property
    def padding(self) -> torch.Tensor:
        """Which rows only fill the batch up, and so are to be left out of a score."""
        return self._look().padding

    @property
    def samples(self) -> list[Sample]:
        self._look()
        return self._samples

    def __iter__(self) -> Iterator[Any]:
        images = list(self.tensors.values())
        return iter((images[0] if len(images) == 1 else images, self.labels))

    def __getitem__(self, key: str | int | slice) -> Any:
        """Returns the image of the output with a name, or a part of what the batch unpacks into."""
        if not isinstance(key, str):
            return list(self)[key]
        contents = self._look()
        if key not in contents.images:
            raise KeyError(f"the batch has no output {key!r}, only {list(contents.images)}")
        image = contents.images[key]
        return unflatten(image, contents.shapes[key]) if key in contents.shapes else image

    def __len__(self) -> int:
        return 2

    def __repr__(self) -> str:
        """Does not count as reading the batch."""
        contents = self._contents
        tensors = [*contents.images.items(), ("labels", contents.labels)]
        shapes = (f"{name}={contents.shapes.get(name, list(tensor.shape))}" for name, tensor in tensors)
        return f"Batch({', '.join(shapes)})"

    @overload
    def map_boxes(
        self, row: int, boxes: ArrayLike, *, output: str | None = None, return_kept: Literal[False] = False
    ) -> torch.Tensor: ...

    @overload
    def map_boxes(
        self, row: int, boxes: ArrayLike, *, output: str | None = None, return_kept: Literal[True]
    ) -> tuple[torch.Tensor, torch.Tensor]: ...

    def map_boxes(self, row: int, boxes: ArrayLike, *, output: str | None = None, return_kept: bool = False) -> Any:
        """Takes x1, y1, x2, y2 in a row's source frame into the image. One that lies outside has no area.

        With return_kept, it also returns a mask of those that the image still shows.
        """
        name, described = find_output(self.outputs, output)
        place = described.samples[row], described.layout, (1, *self[name][row].shape)
        if return_kept:
            return tuple(map(torch.from_numpy, map_and_keep(boxes, *place)))
        return torch.from_numpy(map_boxes(boxes, *place))

    def _with(self, change: Callable[[torch.Tensor], torch.Tensor]) -> "Batch":
        old = self._contents
        images = {name: change(each) for name, each in old.images.items()}
        return Batch(replace(old, images=images, labels=change(old.labels), padding=change(old.padding)), self._receipt)

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> "Batch":
        return self._with(lambda each: each.to(device, non_blocking=non_blocking))

    def pin_memory(self) -> "Batch":
        return self._with(pin)


def pin(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if tensor.is_cuda else tensor.pin_memory()


def to_tensor(array: Array | DeviceArray) -> Any:
    if isinstance(array, DeviceArray):
        return from_device(array)
    if is_bfloat16(array):
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def read_batch(subject: str, body: Body, receipt: Receipt) -> Batch:
    message = parse(subject, body, False, widen=False)
    outputs, tensors = message._images(), message.tensors
    images = {name: to_tensor(tensors[name]) for name in outputs}
    shapes = {name: read_shapes(tensors, name) for name in outputs if name + SHAPES in tensors}
    return Batch(Contents(images, shapes, outputs, to_tensor(message.labels), to_tensor(message.padding)), receipt)


def _refuse_to_collate(*_: object, **__: object) -> NoReturn:
    raise TypeError("streamd's samples come in batches already; use DataLoader(dataset, batch_size=None)")


default_collate_fn_map[Batch] = _refuse_to_collate
