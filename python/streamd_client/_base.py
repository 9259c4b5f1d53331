"""What every kind of dataset has: its way to the daemons, what they say of it, and its epoch."""

import inspect
import json
import math
import os
import weakref
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
from nats.aio.client import Client

from ._blocking import Background
from ._daemons import Daemons, Json
from ._message import Sample
from ._private import PathLike, PrivateDaemon

Self = TypeVar("Self", bound="BaseDataset")

EPOCH = 0  # the first of the cells that a dataset shares with its workers


class SkippedVideo(NamedTuple):
    """One that was left out at the start, with its path as samples have it."""

    path: str
    cause: str


class Link:
    """One process's way to the daemons. A fork leaves its thread behind, so each process makes its own."""

    def __init__(self, daemons: Daemons, private: PrivateDaemon | None) -> None:
        self.daemons, self.background, self.owner = daemons, Background(daemons.close), os.getpid()
        self.close = weakref.finalize(self, Link._close, self.background, self.owner, private)
        self.background.wait(daemons.open())

    @staticmethod
    def _close(background: Background, owner: int, _: PrivateDaemon | None) -> None:
        """Its arguments keep the private daemon alive until the connection has ended, also in a cycle of garbage."""
        if os.getpid() == owner:
            background.stop()


class BaseDataset:
    """A dataset that daemons serve. Subclasses say how it is read."""

    _cell_count = 1

    def __init__(
        self,
        name: str,
        *,
        config: PathLike | Mapping[str, Any] | None = None,
        url: str | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        seed: int | None = None,
        batch_size: int | None = None,
        fingerprint: str | None = None,
        binary: PathLike | None = None,
        prefix: str = "streamd",
        timeout: float | None = 60,
        **options: Any,
    ) -> None:
        """With config, starts a private daemon: binary, $STREAMD_BIN, pip's or PATH's. Otherwise uses those at url.

        config is a file, or a dict of the same keys, whose paths are relative to the working folder.
        seed and batch_size override the config's. With no daemon to ask for timeout seconds, it raises
        ConnectionError. Other options go to nats.connect.
        """
        if config is not None and url is not None:
            raise ValueError("give either config, to start a daemon, or url, to use running ones")
        if (rank is None) != (world_size is None):
            raise ValueError("rank and world_size go together; give both")
        if unknown := sorted(options.keys() - inspect.signature(Client.connect).parameters.keys()):
            raise TypeError(f"neither Dataset nor nats.connect takes {unknown[0]}=; a dataset's keys go in its config")
        self._daemon = None if config is None else PrivateDaemon(config, name, binary)
        if self._daemon:
            url, prefix = self._daemon.url, self._daemon.prefix
            options |= {"token": self._daemon.token, "max_reconnect_attempts": 2}  # a paused trainer is cut off
        self._url, self._subject, self._options = url, f"{prefix}.datasets.{name}", options
        self._timeout = math.inf if timeout is None else timeout
        self._is_private, self._is_closed = config is not None, False
        self._given_place = None if rank is None or world_size is None else (int(rank), int(world_size))
        self._overrides = {key: int(n) for key, n in [("seed", seed), ("batch_size", batch_size)] if n is not None}
        self._link: Link | None = None
        self._info: Json = {"fingerprint": fingerprint} if fingerprint else {}
        self._store: Any = np.zeros(self._cell_count, np.int64)
        self._skipped = 0
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    def _start(self) -> None:
        """Is the constructor's last step, in which a subclass sets itself up."""
        self._describe()

    @property
    def _cells(self) -> Any:
        return self._store

    def _place(self) -> tuple[int, int]:
        """Returns the rank and the world size."""
        return self._given_place or (0, 1)

    def _worker(self) -> tuple[int, int] | None:
        """Returns which of how many processes this is that share a rank's batches."""
        return None

    def _order(self) -> Json:
        return dict(zip(("rank", "world_size"), self._place(), strict=True)) | self._overrides

    def _connect(self) -> Link:
        if self._is_closed:
            raise ValueError("the dataset is closed")
        if self._link is None or self._link.owner != os.getpid():
            pinned, is_worker = self._info or None, self._worker() is not None
            daemons = Daemons(
                self._url, self._subject, pinned, self._timeout, self._is_private, self._options, is_worker
            )
            self._link = Link(daemons, self._daemon)
        return self._link

    def _describe(self) -> Json:
        """Asks a daemon about the dataset, as this rank sees it."""
        link = self._connect()
        self._info = link.background.wait(link.daemons.describe(self._order(), self._place()[0]))
        return self._info

    @property
    def classes(self) -> list[str]:
        """The name of each label."""
        return list(self._info["classes"])

    @property
    def fingerprint(self) -> str:
        return str(self._info["fingerprint"])

    @property
    def skipped_videos(self) -> int:
        """How many were left out at the start, because they cannot be read."""
        return int(self._info["skipped_videos"])

    def list_skipped_videos(self) -> list[SkippedVideo]:
        """Asks the daemon which those are, and why."""
        link = self._connect()
        found = list[SkippedVideo]()
        while len(found) < self.skipped_videos:
            body = link.background.wait(link.daemons.batch({"skipped_from": len(found)}, self._place()[0]))
            page = json.loads(body.tobytes())
            found += [SkippedVideo(each["path"], each["cause"]) for each in page]
        return found

    @property
    def skipped_samples(self) -> int:
        """How many rows of the batches consumed so far have stood in for ones that could not be read."""
        return self._skipped

    @property
    def epoch(self) -> int:
        return int(self._cells[EPOCH])

    def set_epoch(self, epoch: int) -> None:
        """Chooses the random draws, here and in workers that are running."""
        if epoch < 0:
            raise ValueError(f"epochs count from 0, so there is no epoch {epoch}")
        self._cells[EPOCH] = epoch

    def _count(self, samples: list[Sample]) -> None:
        self._skipped += sum(sample.skipped is not None for sample in samples)

    def close(self) -> None:
        """Disconnects, and stops a private daemon. Batches that are kept stay valid.

        With `transport: cuda` they lie in the daemon's memory, so it stops when the last of them is dropped.
        """
        self._is_closed = True
        if self._link:
            self._link.close()
        if self._daemon:
            self._daemon.stop()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> Json:
        """A copy, such as a spawned worker's, uses the daemon and does not own it."""
        return self.__dict__ | {"_link": None, "_daemon": None}
