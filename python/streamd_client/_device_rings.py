"""Holds bodies where they lie in the daemon's device memory."""

import asyncio
import os
import re
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _driver
from ._device_array import DeviceBody
from ._device_memory import Memory
from ._device_process import Claim, this_process
from ._safetensors import MAX_HEADER, MessageError, are_counts
from ._shared import GENERATION_BYTES, MAGIC, BatchFiles, ExpiredError, is_written, lock_to_read

Reference = dict[str, Any]

PROBE_TIME = 60.0
MAX_REFUSED = 1024

_is_visible: dict[str, bool] = {}  # by UUID; forked workers inherit what the trainer has found
_batches: "weakref.WeakSet[Slot]" = weakref.WeakSet()
_batches_lock = threading.RLock()  # a finalizer takes it too


def check_device_place(reference: Reference) -> None:
    gpu, handle, size = reference.get("gpu"), reference.get("handle"), reference.get("header_length")
    if not (
        isinstance(gpu, str)
        and re.fullmatch("GPU-[0-9a-f-]{36}", gpu)
        and isinstance(handle, str)
        and re.fullmatch("[0-9a-f]{128}", handle)
        and are_counts([size, reference.get("data_offset")])
        and 8 <= reference["header_length"] <= min(reference["length"], 8 + MAX_HEADER)
    ):
        raise MessageError("the reference names no valid place in device memory")


class Slot(Memory):
    """Takes over a descriptor of a ring's file. Until it is opened, it has made no call to CUDA."""

    def __init__(self, reference: Reference, file: int, is_writable: bool) -> None:
        this_process().files.add(file)
        size = reference["length"] - reference["header_length"]
        super().__init__(Claim(file, size=size, may_move=not is_writable), is_writable)
        self.reference, self.file, self.handle = reference, file, bytes.fromhex(reference["handle"])
        self.daemons: list[object] = []  # which may not end before it is dropped

    def open(self) -> None:
        this_process().open_slot(self.claim, self.reference["gpu"], self.handle, self.reference["data_offset"])
        _is_visible[self.reference["gpu"]] = True


def keep_batch(slot: Slot, most: int) -> Memory:
    """Returns a copy on the GPU once so many are held, so that keeping batches never uses up the daemon's slots."""
    with _batches_lock:
        if len(_batches) < most:
            _batches.add(slot)
            return slot
    return slot.copy(0, slot.size)


def after_batches(action: Callable[[], None]) -> None:
    """Acts at once, or when the batches that are held now have been dropped. They end with their daemon."""
    with _batches_lock:
        held = list(_batches)
    if not held:
        return action()
    token = threading.Event()
    this_process().after(token, threading.Thread(target=action, daemon=True))
    for slot in held:
        slot.daemons.append(token)


def _after_fork() -> None:
    global _batches_lock
    _batches_lock = threading.RLock()
    _batches.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class DeviceRings:
    """Has the frames of streams, which other readers share."""

    is_writable = False
    can_download = True

    def __init__(self) -> None:
        self._refused: dict[str, str] = {}  # the handles that would not open, and why

    async def hold(self, reference: Reference) -> DeviceBody:
        """Returns a body that stays locked against the writer. An OSError means that it is not ours to see."""
        if sys.platform != "linux" or not os.path.isfile(reference["path"]):
            raise FileNotFoundError(f"there is no file {reference['path']} here")
        if cause := self._refused.get(reference["handle"]):
            raise OSError(cause)
        slot = Slot(reference, os.open(reference["path"], os.O_RDONLY), self.is_writable)
        header = np.frombuffer(self._lock(slot.file, reference), np.uint8)
        try:
            return DeviceBody(header, await self._open(slot), {})
        except OSError as error:
            if len(self._refused) == MAX_REFUSED:
                self._refused.clear()
            if not slot.claim.ring:
                self._refused[reference["handle"]] = str(error)
            raise

    @staticmethod
    def _lock(file: int, reference: Reference) -> bytes:
        """Returns the body's header."""
        offset, length = reference["offset"], reference["header_length"]
        if os.pread(file, len(MAGIC), 0) != MAGIC:
            raise OSError("the file is no ring of streamd's")
        lock_to_read(file, offset, length)
        stored = os.pread(file, GENERATION_BYTES + length, offset - GENERATION_BYTES)
        if len(stored) != GENERATION_BYTES + length:
            raise OSError("the body lies outside the file")
        if int.from_bytes(stored[:GENERATION_BYTES], "little") != reference["generation"]:
            raise ExpiredError
        if not is_written(file):
            raise FileNotFoundError("the ring has ended")
        return stored[GENERATION_BYTES:]

    async def _open(self, slot: Slot) -> Memory:
        if this_process().is_open(slot.handle):
            slot.open()
        else:  # starting CUDA can take seconds
            await asyncio.to_thread(slot.open)
        return slot


class DeviceBatches(DeviceRings):
    """Has a dataset's batches. Each goes to one reader alone, who may therefore change it in place."""

    is_writable = True

    async def _open(self, slot: Slot) -> Memory:
        await super()._open(slot)
        return keep_batch(slot, BatchFiles.MAX_HELD)


class WorkerBatches(DeviceBatches):
    """Only locks them, for the trainer to open. A DataLoader's worker must not start CUDA."""

    can_download = False

    async def _open(self, slot: Slot) -> Memory:
        gpu = slot.reference["gpu"]
        if gpu not in _is_visible:
            _is_visible[gpu] = gpu in await asyncio.to_thread(_probe)
        if not _is_visible[gpu]:
            raise OSError(f"this process does not see {gpu}")
        return slot


def _probe() -> list[str]:
    """Asks a short-lived process which GPUs the trainer sees."""
    command = [sys.executable, "-I", "-S", _driver.__file__]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=PROBE_TIME, check=False).stdout.split()
    except subprocess.TimeoutExpired:
        return []
