"""Removes a detector's files before SIGTERM ends it."""

import contextlib
import signal
import threading
from collections.abc import Iterator

from ._reply_files import remove_all

_users = 0


def _end(number: int, _frame: object) -> None:
    remove_all()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


@contextlib.contextmanager
def tidy_sigterm() -> Iterator[None]:
    """The process still dies of the signal. A handler of the program's own is left alone."""
    global _users
    if threading.current_thread() is not threading.main_thread():  # only there can a handler be set
        yield
        return
    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _end)
    _users += 1
    try:
        yield
    finally:
        _users -= 1
        if not _users and signal.getsignal(signal.SIGTERM) is _end:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
