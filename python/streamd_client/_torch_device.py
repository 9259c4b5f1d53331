"""Passes tensors on the GPU from a DataLoader's worker to the trainer, as the slot's reference and its lock."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing import reduction
from typing import Any

import torch
from torch.utils.data import get_worker_info
from torch.utils.data._utils.collate import default_collate_fn_map

from ._device_array import DeviceArray
from ._device_memory import Memory
from ._device_rings import Reference, Slot, keep_batch
from ._shared import BatchFiles

PREFETCH = 2  # batches for each worker, by a DataLoader's default


def from_device(array: DeviceArray) -> Any:
    """In a worker it stays as it is, and becomes a tensor when the trainer receives it."""
    return torch.from_dlpack(array) if array._memory.claim.gpu else array


@dataclass
class Deferred:
    """Becomes the function's result when the trainer receives it."""

    function: Callable[..., torch.Tensor]
    parts: Sequence[Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return _combine_received, (self.function, self.parts)


def combine(function: Callable[..., torch.Tensor], parts: Sequence[Any]) -> Any:
    """Applies torch.stack or torch.cat, as soon as the parts are tensors."""
    return Deferred(function, parts) if any(isinstance(each, DeviceArray) for each in parts) else function(parts)


def _combine_received(function: Callable[..., torch.Tensor], parts: Sequence[torch.Tensor]) -> torch.Tensor:
    """Some may have been fetched. It is waited for, since the loop's thread may use another stream."""
    device = next((each.device for each in parts if each.is_cuda), parts[0].device)
    whole = function([each.to(device) for each in parts])
    if whole.is_cuda:
        torch.cuda.current_stream(device).synchronize()
    return whole


def _send_array(array: DeviceArray) -> tuple[Any, ...]:
    if array._memory.claim.gpu:
        return array.__reduce__()
    return _receive_array, tuple(vars(array).values())


def _receive_array(*fields: Any) -> Any:
    return from_device(DeviceArray(*fields))


def _send_slot(slot: Slot) -> tuple[Any, ...]:
    worker = get_worker_info()
    most = BatchFiles.MAX_HELD + PREFETCH * (worker.num_workers if worker else 0)
    return _receive_slot, (slot.reference, reduction.DupFd(slot.file), most)


def _receive_slot(reference: Reference, file: Any, most: int) -> Memory:
    slot = Slot(reference, file.detach(), is_writable=True)
    try:
        slot.open()
    except OSError as error:
        raise RuntimeError(
            f"a worker's batch cannot be opened on the GPU ({error}); with num_workers=0 such batches are fetched"
        ) from None
    return keep_batch(slot, most)


def _collate(arrays: Sequence[DeviceArray], **_: object) -> Any:
    return combine(torch.stack, [from_device(each) if isinstance(each, DeviceArray) else each for each in arrays])


reduction.ForkingPickler.register(DeviceArray, _send_array)
reduction.ForkingPickler.register(Slot, _send_slot)
default_collate_fn_map[DeviceArray] = _collate
