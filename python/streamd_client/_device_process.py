"""The device memory that this process uses, and the thread that gives it back once the GPU is done with it."""

import contextlib
import os
import queue
import threading
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field

from ._captures import between_captures, watch_captures
from ._driver import CAPTURE_ERRORS, CudaError, Gpu, list_gpus
from ._shared import has_daemon, is_written, lock_to_read

IMPORTERS_BYTE = 1  # of a ring's file; the daemon frees no ring while it is locked
SWEEP = 0.1
CAPTURE_POLL = 0.005


@dataclass
class Ring:
    """An allocation of the daemon's that is open here."""

    gpu: Gpu
    address: int
    file: int
    claims: set["Claim"] = field(default_factory=set)


@dataclass(eq=False)
class Claim:
    """What has to be given back for a piece of memory."""

    file: int | None = None  # has the slot's lock
    ring: Ring | None = None
    gpu: Gpu | None = None
    address: int = 0  # with no ring, that of an allocation of this process
    is_exported: bool = False  # so work on it may be queued
    size: int = 0
    may_move: bool = False  # out of its ring, until it is exported; a private daemon waits for batches instead
    in_use: threading.Lock = field(default_factory=threading.Lock)  # by whoever goes by its address


class Process:
    """All that a fork must leave behind. Finalizers only add to its queue, since they can run under any lock."""

    def __init__(self) -> None:
        self.files: set[int] = set()
        self._gpus: dict[str, Gpu] = {}
        self._rings: dict[bytes, Ring] = {}
        self._lock, self._starting = threading.Lock(), threading.RLock()
        self._dropped: queue.SimpleQueue[Claim | threading.Thread] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None

    def after(self, owner: object, task: Claim | threading.Thread) -> None:
        """Gives a claim back, or starts a thread, once its owner is gone."""
        weakref.finalize(owner, self._dropped.put, task).atexit = False  # type: ignore[misc]  # its stub has empty slots
        with self._starting:
            if not self._thread:
                self._thread = threading.Thread(target=self._run, name="streamd_client GPU", daemon=True)
                self._thread.start()

    def is_open(self, handle: bytes) -> bool:
        return handle in self._rings

    def open_slot(self, claim: Claim, uuid: str, handle: bytes, offset: int) -> None:
        """Gives a claim its address. The lock of the slot keeps the ring from being freed meanwhile."""
        with self._lock:
            if handle not in self._rings:
                gpu = self._find_gpu(uuid)
                file = os.open(f"/proc/self/fd/{claim.file}", os.O_RDONLY)
                self.files.add(file)
                try:
                    lock_to_read(file, IMPORTERS_BYTE, 1)
                    self._rings[handle] = Ring(gpu, gpu.open(handle), file)
                except BaseException:
                    self._close_file(file)
                    raise
            ring = self._rings[handle]
            claim.ring, claim.gpu, claim.address = ring, ring.gpu, ring.address + offset
            ring.claims.add(claim)

    def _find_gpu(self, uuid: str) -> Gpu:
        if uuid not in self._gpus:
            if uuid not in (visible := list_gpus()):
                raise OSError(f"this process does not see {uuid}")
            watch_captures()
            self._gpus[uuid] = Gpu(visible.index(uuid))
        return self._gpus[uuid]

    def _run(self) -> None:
        swept = 0.0
        while True:
            tasks = []
            with contextlib.suppress(queue.Empty):
                tasks.append(self._dropped.get(timeout=SWEEP if self._rings else 10 * SWEEP))
                tasks += [self._dropped.get() for _ in range(self._dropped.qsize())]
            self._give_back([each for each in tasks if isinstance(each, Claim)])
            for task in tasks:
                if isinstance(task, threading.Thread):
                    task.start()
            if time.monotonic() > swept + SWEEP:
                swept = time.monotonic()
                self._leave_ended_rings()

    def _give_back(self, claims: list[Claim]) -> None:
        """A consumer may use a tensor on any stream, not only the one that it names, so this waits for them all."""
        for gpu in {each.gpu for each in claims if each.gpu and each.is_exported}:
            if _outside_captures(gpu.mark):
                with contextlib.suppress(CudaError):
                    gpu.wait()
        for claim in claims:
            if claim.gpu and not claim.ring:
                _outside_captures(claim.gpu.free, claim.address)
            self._leave_slot(claim)

    def _leave_slot(self, claim: Claim) -> None:
        if claim.file is not None:
            self._close_file(claim.file)
        if claim.ring:
            with self._lock:
                claim.ring.claims.discard(claim)
        claim.file = claim.ring = None

    def _move_out(self, claim: Claim, gpu: Gpu) -> None:
        """A daemon that ends waits only briefly, and a slow loop may come to a file's last frames much later."""
        with claim.in_use, contextlib.suppress(CudaError):
            if claim.may_move and not claim.is_exported:
                claim.may_move = False
                claim.address = gpu.clone(claim.address, claim.size)
                self._leave_slot(claim)

    def _leave_ended_rings(self) -> None:
        with self._lock:
            ended = {handle: ring for handle, ring in self._rings.items() if not is_written(ring.file)}
            held = [(claim, ring) for ring in ended.values() for claim in ring.claims]
        for claim, ring in held:
            if has_daemon(ring.file):
                self._move_out(claim, ring.gpu)
        with self._lock:
            rings = [self._rings.pop(handle) for handle, ring in ended.items() if not ring.claims]
        for ring in rings:
            _outside_captures(ring.gpu.close, ring.address)
            self._close_file(ring.file)

    def _close_file(self, file: int) -> None:
        self.files.discard(file)
        os.close(file)


def _outside_captures(action: Callable[..., None], *arguments: int) -> bool:
    """Returns False if the context has failed, in which case none of its work will run."""
    while True:
        try:
            with between_captures():
                action(*arguments)
            return True
        except BlockingIOError:
            pass
        except CudaError as error:
            if error.code not in CAPTURE_ERRORS:
                return False
        time.sleep(CAPTURE_POLL)


_process = Process()


def this_process() -> Process:
    return _process


def _after_fork() -> None:
    """A child's copies of the descriptors would keep the slots locked."""
    global _process
    for file in _process.files:
        os.close(file)
    _process = Process()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
