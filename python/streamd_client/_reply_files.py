"""Leaves large replies in shared memory, for a daemon on the same host."""

import asyncio
import contextlib
import itertools
import mmap
import os
import sys
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ._connection import LIFETIME
from ._shared import GENERATION_BYTES, LOCK, MAGIC

# Below this, NATS costs less than a file and the message that frees it.
MIN_BYTES = 128 << 10
MAX_FILES = 4
OFFSET = 4096
# How long files are kept with no reply, so that none is left once the daemons have gone.
MAX_IDLE = 1.0

_makers: dict[Path, int] = {}  # the process that made each file, since a fork inherits this


def remove_all() -> None:
    for path, maker in list(_makers.items()):
        if maker == os.getpid():
            path.unlink(missing_ok=True)


def lock_first_byte(file: int) -> None:
    """A file whose first byte nobody has locked is abandoned."""
    import fcntl

    fcntl.fcntl(file, fcntl.F_OFD_SETLK, LOCK.pack(fcntl.F_WRLCK, 0, 0, 1, 0))


class ReplyFile:
    """Holds one reply at a time."""

    def __init__(self, beside: Path) -> None:
        """Whoever may read the request's file may read this one."""
        like = beside.stat()
        for path in beside.parent.glob("streamd-*.reply.ring"):
            with contextlib.suppress(OSError), path.open("r+b") as other:
                if path.stat().st_size > 0:  # an empty one may be new
                    lock_first_byte(other.fileno())
                    path.unlink()
        self.path = beside.with_name(f"streamd-{uuid.uuid4().hex}.reply.ring")
        self._file = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        _makers[self.path] = os.getpid()
        self._generations = itertools.count(1)
        self._memory: mmap.mmap | None = None
        self.folder, self.length, self.written = str(beside.parent), 0, 0.0
        try:
            lock_first_byte(self._file)
            os.fchown(self._file, like.st_uid if os.geteuid() == 0 else -1, like.st_gid)
            os.fchmod(self._file, like.st_mode & 0o660)
            os.write(self._file, MAGIC)
        except OSError:
            self.close()
            raise

    def write(self, pieces: Sequence[memoryview]) -> dict[str, Any]:
        """The generation changes first, so a reader who checks it last never keeps a torn body."""
        generation = next(self._generations)
        self.length, self.written = sum(map(len, pieces)), time.monotonic()
        pieces = [memoryview(generation.to_bytes(GENERATION_BYTES, "little")), *pieces]
        if self._memory and OFFSET + self.length <= len(self._memory):
            self._memory.seek(OFFSET - GENERATION_BYTES)
            for piece in pieces:
                self._memory.write(piece)
        else:  # writing to a mapping is quicker, but would raise SIGBUS in a full folder
            if os.pwritev(self._file, pieces, OFFSET - GENERATION_BYTES) != GENERATION_BYTES + self.length:
                raise OSError(f"{self.folder} is full")
            self._memory = mmap.mmap(self._file, 0)
        return {"path": str(self.path), "offset": OFFSET, "generation": generation}

    def read(self) -> bytes:
        return os.pread(self._file, self.length, OFFSET)

    def is_intact(self) -> bool:
        """Whether nobody has removed or shortened it. Writing beyond its end would raise SIGBUS."""
        status = os.fstat(self._file)
        return status.st_nlink > 0 and status.st_size >= len(self._memory or b"")

    def close(self) -> None:
        self.path.unlink(missing_ok=True)
        if self._memory:
            self._memory.close()
        os.close(self._file)
        del _makers[self.path]


class ReplyFiles:
    """Lends a few files."""

    def __init__(self) -> None:
        self._idle: list[ReplyFile] = []
        self._lent: dict[str, ReplyFile] = {}  # by the reply's subject
        self._timer: asyncio.TimerHandle | None = None

    def put(self, subject: str, pieces: Sequence[memoryview], request_path: str) -> dict[str, Any] | None:
        """Returns the place of a reply, or None if it is better sent another way."""
        if sum(map(len, pieces)) < MIN_BYTES or sys.platform != "linux" or not os.access(request_path, os.R_OK):
            return None
        if len(self._lent) == MAX_FILES:
            return None
        folder = os.path.dirname(request_path)
        while self._idle and (self._idle[-1].folder != folder or not self._idle[-1].is_intact()):
            self._idle.pop().close()
        file = self._idle.pop() if self._idle else ReplyFile(Path(request_path))
        try:
            place = file.write(pieces)
        except OSError:
            file.close()
            raise
        self._lent[subject] = file
        self._timer = self._timer or asyncio.get_running_loop().call_later(MAX_IDLE, self._sweep)
        return place

    def read(self, subject: str) -> bytes | None:
        return self._lent[subject].read() if subject in self._lent else None

    def release(self, subject: str) -> None:
        if file := self._lent.pop(subject, None):
            self._idle.append(file)

    def _sweep(self) -> None:
        """A file that has not been freed is never written again, since the daemon may still be reading it."""
        now = time.monotonic()
        for subject in [subject for subject, file in self._lent.items() if now - file.written > LIFETIME]:
            self._lent.pop(subject).close()
        if all(now - file.written >= MAX_IDLE for file in [*self._idle, *self._lent.values()]):
            while self._idle:
                self._idle.pop().close()
        has_files = self._idle or self._lent
        self._timer = asyncio.get_running_loop().call_later(MAX_IDLE, self._sweep) if has_files else None

    def close(self) -> None:
        for file in [*self._idle, *self._lent.values()]:
            file.close()
        self._idle, self._lent = [], {}
