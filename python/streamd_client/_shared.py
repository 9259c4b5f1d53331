"""Reads bodies where they lie in the daemon's shared memory."""

import mmap
import os
import struct
import sys
import weakref
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MAGIC = b"streamd ring 1\n"
GENERATION_BYTES = 8
LOCK = struct.Struct("hhqqi0q")


class ExpiredError(Exception):
    """A body is gone, which a consumer sees as a gap."""


class Place(NamedTuple):
    """Where a body lies in shared memory."""

    path: str
    offset: int
    length: int


class Held(NamedTuple):
    """A batch that this process has locked. A copy of the descriptor has the lock too, in any process."""

    place: Place
    address: int
    file: int


_held: dict[int, Held] = {}  # by descriptor


def find_held(address: int) -> Held | None:
    """Returns the batch in shared memory that an address lies in."""
    return next((each for each in list(_held.values()) if 0 <= address - each.address < each.place.length), None)


def lock_to_read(file: int, offset: int, length: int) -> None:
    """The lock lasts until the last copy of the descriptor is closed."""
    import fcntl

    try:
        fcntl.fcntl(file, fcntl.F_OFD_SETLK, LOCK.pack(fcntl.F_RDLCK, 0, offset, length, 0))
    except BlockingIOError:
        raise ExpiredError from None


def has_daemon(file: int) -> bool:
    """A ring's daemon has its first byte locked for as long as it lives."""
    import fcntl

    found = LOCK.unpack(fcntl.fcntl(file, fcntl.F_OFD_GETLK, LOCK.pack(fcntl.F_RDLCK, 0, 0, 1, 0)))
    return bool(found[0] != fcntl.F_UNLCK)


def is_written(file: int) -> bool:
    """A ring's daemon unlinks it when it is done with it."""
    return has_daemon(file) and os.fstat(file).st_nlink > 0


def _close_with(body: NDArray[np.uint8], file: int) -> None:
    weakref.finalize(body, _close, file).atexit = False  # type: ignore[misc]  # its stub has empty slots


def _close(file: int) -> None:
    _held.pop(file, None)
    os.close(file)


class Rings:
    """Maps each file once."""

    def __init__(self) -> None:
        self._mapped: dict[str, mmap.mmap] = {}

    def hold(self, path: str, offset: int, length: int, generation: int) -> NDArray[np.uint8]:
        """Returns a body that stays locked against the writer until its last view is gone.

        An OSError means that the memory is not ours to see, as on another host.
        """
        return self._lock(path, offset, length, generation)[0]

    def _lock(self, path: str, offset: int, length: int, generation: int) -> tuple[NDArray[np.uint8], int]:
        """Returns the body, and the descriptor that has its lock."""
        if sys.platform != "linux":
            raise OSError("the daemon runs on Linux, so on another host")
        memory = self._mapped.get(path) or self._map(path)
        if offset + length > len(memory):
            raise OSError("the body lies outside the file")
        body = np.frombuffer(memory, np.uint8, length, offset)
        file = os.open(path, os.O_RDONLY)  # locks do not count, so each needs a description of its own
        _close_with(body, file)
        lock_to_read(file, offset, length)
        if int.from_bytes(memory[offset - GENERATION_BYTES : offset], "little") != generation:
            raise ExpiredError
        return body, file

    def _may_write(self, path: str) -> bool:
        return False

    def _map(self, path: str) -> mmap.mmap:
        if not os.path.isfile(path):
            raise OSError("there is no such file here")
        mode, access = ("r+b", mmap.ACCESS_WRITE) if self._may_write(path) else ("rb", mmap.ACCESS_READ)
        with open(path, mode) as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise OSError("it is no ring of streamd's")
            memory = mmap.mmap(file.fileno(), 0, access=access)
        # A new ring often replaces one. Arrays keep their own mapping alive.
        self._mapped = {name: each for name, each in self._mapped.items() if os.path.exists(name)} | {path: memory}
        return memory


class BatchFiles(Rings):
    """Has a dataset's batches. Each goes to one reader alone, who may therefore change it in place."""

    # Each takes a descriptor.
    MAX_HELD, MAX_MAPPED = 6, 64

    def __init__(self) -> None:
        super().__init__()
        self._held: list[weakref.ref[NDArray[np.uint8]]] = []

    def _may_write(self, path: str) -> bool:
        return os.access(path, os.W_OK)

    def hold(self, path: str, offset: int, length: int, generation: int) -> NDArray[np.uint8]:
        body, file = self._lock(path, offset, length, generation)
        return self._keep(body, Place(path, offset, length), file)

    def adopt(self, place: Place, file: int) -> NDArray[np.uint8]:
        """Takes over a body, and a descriptor with which another process has locked it."""
        try:
            memory = self._mapped.get(place.path) or self._map(place.path)
        except OSError:  # its daemon has ended
            memory = mmap.mmap(file, 0, access=mmap.ACCESS_COPY)
        body = np.frombuffer(memory, np.uint8, place.length, place.offset)
        _close_with(body, file)
        return self._keep(body, place, file)

    def _keep(self, body: NDArray[np.uint8], place: Place, file: int) -> NDArray[np.uint8]:
        """Returns a copy once several are held, so that keeping batches never fills the shared memory."""
        if len(self._mapped) > self.MAX_MAPPED:
            del self._mapped[next(iter(self._mapped))]
        self._held = [each for each in self._held if each() is not None]
        if len(self._held) == self.MAX_HELD:
            return body.copy()
        self._held.append(weakref.ref(body))
        _held[file] = Held(place, body.ctypes.data, file)
        return body
