"""The rings that a worker's requests lie in."""

import contextlib
import mmap
import os
import sys
import weakref
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from ._shared import GENERATION_BYTES, MAGIC, ExpiredError, Rings, is_written, lock_to_read

# A model that keeps more requests gets copies, since each takes a descriptor and one of the daemon's slots.
MAX_HELD = 4
MAX_KNOWN = 1 << 14


def open_ring(path: str) -> BinaryIO:
    if sys.platform != "linux" or not os.path.isfile(path):
        raise OSError("there is no such file here")
    file = open(path, "rb", buffering=0)
    if file.read(len(MAGIC)) != MAGIC:
        file.close()
        raise OSError("it is no ring of streamd's")
    return file


class RequestRings(Rings):
    """Maps each request on its own, copy on write.

    torch writes even to a read-only array. That then neither ends this process nor changes the daemon's tensor.
    """

    def __init__(self) -> None:
        super().__init__()
        self._known: set[str] = set()
        self._held: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()

    def can_map(self, path: str) -> bool:
        """Whether this process can read a ring in place, and sees its daemon's lock, as only one on that host does.

        A ring's name is random, so no other file can be taken for it.
        """
        if len(self._known) > MAX_KNOWN:
            self._known.clear()
        if path not in self._known:
            with contextlib.suppress(OSError), open_ring(path) as file:
                if is_written(file.fileno()):
                    self._known.add(path)
        return path in self._known

    def hold(self, path: str, offset: int, length: int, generation: int) -> NDArray[np.uint8]:
        before = offset % mmap.ALLOCATIONGRANULARITY
        with open_ring(path) as ring:
            file = ring.fileno()
            if offset + length > os.fstat(file).st_size:
                raise OSError("the body lies outside the file")
            lock_to_read(file, offset, length)  # which lasts for as long as the mapping
            if int.from_bytes(os.pread(file, GENERATION_BYTES, offset - GENERATION_BYTES), "little") != generation:
                raise ExpiredError
            memory = mmap.mmap(file, before + length, access=mmap.ACCESS_COPY, offset=offset - before)
        body = np.frombuffer(memory, np.uint8, length, before)
        if len(self._held) >= MAX_HELD:
            return body.copy()
        self._held.add(memory)
        return body
