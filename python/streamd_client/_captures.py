"""Knows when the program captures a CUDA graph.

Waiting for all of a GPU's streams would end a capture, and the driver cannot be asked whether there is one. So the
methods with which PyTorch and CuPy begin and end one are wrapped.
"""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

LIBRARIES = [
    ("torch.cuda.graphs", "CUDAGraph", "capture_begin", "capture_end"),
    ("cupy.cuda.stream", "_BaseStream", "begin_capture", "end_capture"),
]

_lock = threading.Lock()
_under_way: set[int] = set()
_wrapped: set[type] = set()


def _begin(capturer: object) -> None:
    with _lock:
        _under_way.add(id(capturer))


@contextlib.contextmanager
def capturing() -> Iterator[None]:
    """Goes around the capture of a CUDA graph by anything but PyTorch or CuPy. No slot is given back meanwhile."""
    token = object()
    _begin(token)
    try:
        yield
    finally:
        _under_way.discard(id(token))


@contextlib.contextmanager
def between_captures() -> Iterator[None]:
    """Keeps any from beginning. Raises BlockingIOError if one is under way."""
    with _lock:
        if _under_way:
            raise BlockingIOError
        yield


def watch_captures() -> None:
    """Wraps the libraries that have been imported by now."""
    for module, name, begin, end in LIBRARIES:
        kind: Any = getattr(sys.modules.get(module), name, None)
        if kind not in _wrapped and hasattr(kind, begin):
            _wrapped.add(kind)
            _wrap(kind, begin, end)


def _wrap(kind: type, begin_name: str, end_name: str) -> None:
    begin, end = getattr(kind, begin_name), getattr(kind, end_name)

    @functools.wraps(begin)
    def watched_begin(self: object, *arguments: Any, **options: Any) -> Any:
        is_new = id(self) not in _under_way
        _begin(self)
        try:
            return begin(self, *arguments, **options)
        except BaseException:
            if is_new:
                _under_way.discard(id(self))
            raise

    @functools.wraps(end)
    def watched_end(self: object, *arguments: Any, **options: Any) -> Any:
        try:
            return end(self, *arguments, **options)
        finally:
            _under_way.discard(id(self))

    setattr(kind, begin_name, watched_begin)
    setattr(kind, end_name, watched_end)


def _after_fork() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
