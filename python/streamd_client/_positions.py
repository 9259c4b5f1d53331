"""How far each subject's messages have come, by which a reader knows what it has missed."""

from dataclasses import dataclass, field

from nats.aio.msg import Msg

from ._connection import header

MAX_SUBJECTS = 1 << 17
MAX_RUNS = 4


def number(message: Msg, name: str) -> int | None:
    text = header(message, name)
    return int(text) if text.isdecimal() and len(text) <= 20 else None


@dataclass
class Position:
    """The seq that one run's next message should have."""

    next: int

    def advance(self, seq: int) -> int:
        """Notes a message, and returns how many are missing before it."""
        missing = max(seq - self.next, 0)
        self.next = max(self.next, seq + 1)
        return missing


@dataclass
class History:
    """What has been heard on one subject."""

    lease: int = 0  # the newest
    runs: dict[str, Position] = field(default_factory=dict)

    def is_superseded(self, message: Msg) -> bool:
        """Whether it is from a daemon of a cluster whose stream another has taken over."""
        lease = number(message, "Streamd-Lease")
        self.lease = max(self.lease, lease or 0)
        return lease is not None and lease < self.lease

    def position(self, run: str, seq: int) -> Position:
        """What came before the subject's first message is not missed. A later run is due from its start."""
        if run not in self.runs:
            self.runs[run] = Position(0 if self.runs else seq)
        if len(self.runs) > MAX_RUNS:
            del self.runs[next(iter(self.runs))]
        return self.runs[run]


class Histories(dict[str, History]):
    def __missing__(self, subject: str) -> History:
        if len(self) >= MAX_SUBJECTS:
            del self[next(iter(self))]
        return self.setdefault(subject, History())
