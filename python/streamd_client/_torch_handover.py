"""Passes a batch from a DataLoader's worker to the trainer where it lies, in the daemon's shared memory.

PyTorch would copy it into new shared memory, which for small videos costs as much as decoding them.
"""

import threading
from dataclasses import replace
from multiprocessing import reduction
from typing import Any

import torch

from ._shared import BatchFiles, Held, Place, find_held
from ._torch_batch import Contents

Views = dict[str, tuple[int, torch.dtype, torch.Size]]
"""Each image's offset in the body, its type and its shape."""

_files = threading.local()  # a DataLoader that pins memory receives on a thread of its own


def _find(image: object) -> Held | None:
    return find_held(image.data_ptr()) if isinstance(image, torch.Tensor) and image.is_contiguous() else None


def _send(contents: Contents) -> tuple[Any, ...]:
    images = contents.images
    held = {_find(image) for image in images.values()}
    body = held.pop() if len(held) == 1 else None
    if body is None:
        return Contents, tuple(vars(contents).values())
    views = {name: (image.data_ptr() - body.address, image.dtype, image.shape) for name, image in images.items()}
    return _receive, (replace(contents, images={}), views, body.place, reduction.DupFd(body.file))


def _receive(contents: Contents, views: Views, place: Place, file: Any) -> Contents:
    if not hasattr(_files, "mapped"):
        _files.mapped = BatchFiles()
    body = _files.mapped.adopt(place, file.detach())
    images = {
        name: torch.frombuffer(body, dtype=dtype, count=shape.numel(), offset=offset).view(shape)
        for name, (offset, dtype, shape) in views.items()
    }
    return replace(contents, images=images)


def hand_over_in_place() -> None:
    reduction.ForkingPickler.register(Contents, _send)
