"""The rings that a worker's requests lie in."""

import mmap
import os
import sys

from ._shared import Rings, is_written


class RequestRings(Rings):
    """Each mapping takes a descriptor, and a daemon has a ring for each camera. So it leaves the model most of them."""

    def can_map(self, path: str) -> bool:
        """Whether this process can read a ring in place, and sees its daemon's lock, as only one on that host does.

        A ring's name is random, so no other file can be taken for it.
        """
        if path in self._mapped:
            return True
        if sys.platform != "linux" or not os.path.isfile(path):
            return False
        try:
            with open(path, "rb") as file:
                return is_written(file.fileno()) and len(self._map(path)) > 0
        except (OSError, ValueError):
            return False

    def _map(self, path: str) -> mmap.mmap:
        if len(self._mapped) >= os.sysconf("SC_OPEN_MAX") // 4:
            self._mapped.popitem()  # cameras come in turn, so the oldest is the next to be needed
        return super()._map(path)
