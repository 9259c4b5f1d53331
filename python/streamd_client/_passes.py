"""Which epoch a pass is of and where it starts, alike in a trainer and in its workers."""

from ._base import EPOCH, BaseDataset
from ._connection import log

MAX_WORKERS = 1024
# The cells that a dataset shares with its workers, which have no lock. EPOCH is that of the latest pass, so a whole
# pass leaves it alone for the workers that are still at it, and the next pass moves it.
CHOSEN = EPOCH + 1  # whether set_epoch has ever been called
WHOLE = EPOCH + 2  # one more than the epoch of the last whole pass
RESUME = EPOCH + 3  # the batch that a loaded state goes on at
START = EPOCH + 4  # the batch that the latest pass began at
HIDDEN = EPOCH + 5  # whether workers have looked into its batches
FLAGS = EPOCH + 6  # for each worker, whether its next pass starts at RESUME
DONE = FLAGS + MAX_WORKERS  # for each worker, as WHOLE for its share


class Passes(BaseDataset):
    """Until set_epoch is called, each whole pass moves to the next epoch."""

    _cell_count = DONE + MAX_WORKERS

    def _start(self) -> None:
        self._lengths: dict[tuple[int, int], int] = {}
        self._reached = (0, 0)  # an epoch, and the number of this process's next batch in it
        self._own_start: int | None = None  # of a worker whose own state has been loaded
        len(self)

    def __len__(self) -> int:
        """Returns how many batches this rank has in a whole epoch."""
        if (place := self._place()) not in self._lengths:
            self._lengths[place] = self._describe()["batches"]
            if not self._lengths[place]:
                log.warning("rank %d gets no batch of the %d samples", place[0], self._info["samples"])
        return self._lengths[place]

    @property
    def epoch(self) -> int:
        """That of the pass under way, or else of the next."""
        epoch, following = self._reached
        is_under_way = epoch == self._cells[EPOCH] and 0 < following < len(self)
        return epoch if is_under_way else self._next_epoch()

    def _next_epoch(self) -> int:
        cells = self._cells
        epoch = int(cells[EPOCH])
        return epoch + 1 if not cells[CHOSEN] and cells[WHOLE] == epoch + 1 else epoch

    def _position(self) -> tuple[int, int]:
        """Returns the epoch and how many of its batches have been consumed."""
        epoch = self.epoch
        if self._worker() or not len(self):  # a share that is over must not pass for all of the next epoch
            epoch = int(self._cells[EPOCH])
        return self._reached if self._reached[0] == epoch else (epoch, 0)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the order and the random draws of the passes from now on. A resumed epoch keeps its place."""
        if epoch < 0:
            raise ValueError(f"epochs count from 0, so there is no epoch {epoch}")
        cells, before = self._cells, self.epoch
        cells[CHOSEN] = 1
        if epoch == before == cells[EPOCH]:
            return
        if cells[FLAGS] and 0 < cells[RESUME] < len(self):
            log.warning("set_epoch(%d) drops the rest of epoch %d; to resume, begin at data.epoch", epoch, before)
        self._move(epoch, 0)

    def _move(self, epoch: int, batch: int) -> None:
        cells, self._reached = self._cells, (int(epoch), batch)
        cells[EPOCH], cells[RESUME] = epoch, batch
        cells[WHOLE] = cells[HIDDEN] = cells[DONE:] = 0
        cells[FLAGS:DONE] = 1

    def _begin_pass(self) -> tuple[int, range]:
        """Returns the epoch, and the numbers of this process's batches."""
        cells = self._cells
        worker, every = self._worker() or (0, 1)
        is_restored = self._own_start is not None
        is_resumed = bool(cells[FLAGS + worker])
        epoch = int(cells[EPOCH]) if is_restored or is_resumed else self._next_epoch()
        start = int(cells[RESUME]) if is_resumed else 0
        first, sharers = start + worker if self._own_start is None else self._own_start, self._sharers(every)
        numbers = range(first if worker < sharers else len(self), len(self), sharers)
        self._reached, self._own_start = (epoch, numbers.start), None
        if worker == 0:
            cells[HIDDEN] = 0
        if worker == 0 or numbers:  # one with no batch may begin when the pass is over already
            cells[START] = start
            if epoch > cells[EPOCH]:
                cells[EPOCH] = epoch
        cells[FLAGS + worker] = cells[FLAGS + every : DONE] = cells[DONE + worker] = 0
        if self._worker() and not numbers and (is_restored or not self._is_watched()):
            self._end_share(epoch)
        return epoch, numbers

    def _fewest(self) -> int:
        """Returns how many batches make a pass whole. Uneven ranks that all stop where the shortest does must agree."""
        length = len(self)
        return int(self._info.get("fewest_batches") or length)

    def _sharers(self, workers: int) -> int:
        """Returns how many workers have batches. With no more than these, each has begun before a pass is whole."""
        return min(workers, max(self._fewest(), 1))

    def _reach(self, epoch: int, following: int) -> None:
        """Hears that this process has passed on all its batches before one."""
        if epoch == self._cells[EPOCH]:
            self._reached = (epoch, following)
        if not self._worker():
            self._hand_over(epoch, following)
        elif following >= len(self) and not self._is_watched():
            self._end_share(epoch)

    def _is_watched(self) -> bool:
        """Tells a worker whether its trainer counts the batches, which is exact where workers fetch ahead."""
        return False

    def _hand_over(self, epoch: int, count: int) -> None:
        """Hears how many of an epoch's batches the loop has been given."""
        if count >= self._fewest() and epoch == self._cells[EPOCH]:
            self._cells[WHOLE] = epoch + 1

    def _end_share(self, epoch: int) -> None:
        cells = self._cells
        worker, every = self._worker() or (0, 1)
        sharers = self._sharers(every)
        if worker < sharers:
            cells[DONE + worker] = epoch + 1
            if (cells[DONE : DONE + sharers] == epoch + 1).all():
                cells[WHOLE] = epoch + 1
