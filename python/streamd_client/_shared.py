"""Reads bodies where they lie in the daemon's shared memory."""

import mmap
import os
import struct
import sys
import weakref
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

MAGIC = b"streamd ring 1\n"
GENERATION_BYTES = 8
MAX_HELD = 6


class ExpiredError(Exception):
    """A body is gone, which a consumer sees as a gap."""


def open_ring(path: str) -> BinaryIO:
    """An OSError means that the memory is not ours to see, as on another host."""
    if sys.platform != "linux" or not os.path.isfile(path):
        raise OSError("there is no such file here")
    file = open(path, "rb", buffering=0)
    if file.read(len(MAGIC)) != MAGIC:
        file.close()
        raise OSError("it is no ring of streamd's")
    return file


def lock(file: int, memory: mmap.mmap, offset: int, length: int, generation: int) -> NDArray[np.uint8]:
    """Returns a body, which the writer leaves alone until every copy of the descriptor is closed."""
    import fcntl

    if offset + length > len(memory):
        raise OSError("the body lies outside the file")
    try:
        fcntl.fcntl(file, fcntl.F_OFD_SETLK, struct.pack("hhqqi0q", fcntl.F_RDLCK, 0, offset, length, 0))
    except BlockingIOError:
        raise ExpiredError from None
    if int.from_bytes(memory[offset - GENERATION_BYTES : offset], "little") != generation:
        raise ExpiredError
    return np.frombuffer(memory, np.uint8, length, offset)


class Rings:
    """Maps each file once."""

    def __init__(self) -> None:
        self._mapped: dict[str, mmap.mmap] = {}

    def hold(self, path: str, offset: int, length: int, generation: int) -> NDArray[np.uint8]:
        """Returns a body that stays locked against the writer until its last view is gone."""
        memory = self._mapped.get(path) or self._map(path)
        file = os.open(path, os.O_RDONLY)  # locks do not count, so each needs a description of its own
        try:
            body = lock(file, memory, offset, length, generation)
        except BaseException:
            os.close(file)
            raise
        weakref.finalize(body, os.close, file).atexit = False  # type: ignore[misc]  # its stub has empty slots
        return body

    def _map(self, path: str) -> mmap.mmap:
        with open_ring(path) as file:
            memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        # A new ring often replaces one. Arrays keep their own mapping alive.
        self._mapped = {name: each for name, each in self._mapped.items() if os.path.exists(name)} | {path: memory}
        return memory


class Shelves:
    """Maps each of a dataset's batches on its own and copy-on-write, so that a trainer may change it in place."""

    def __init__(self) -> None:
        self._held: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()

    def hold(self, path: str, offset: int, length: int, generation: int) -> NDArray[np.uint8]:
        """Returns a copy once several are held, since each takes a descriptor and shared memory."""
        with open_ring(path) as file:  # the mapping has a copy of the descriptor, and so keeps the lock
            memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
            body = lock(file.fileno(), memory, offset, length, generation)
        self._held.add(memory)
        return body if len(self._held) <= MAX_HELD else body.copy()
