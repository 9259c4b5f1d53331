"""Tells when the streams behind a subscription have ended."""

import time

from ._connection import log
from ._event import Event
from ._positions import MAX_SUBJECTS, Histories
from ._subjects import split

# Events have a connection of their own, so a stream's last messages may come after its end.
STRAGGLERS = 2.0
# Under a wildcard, a stream that began together with the others may not have been heard yet.
LATECOMERS = 0.5


class Ending:
    def __init__(self, patterns: list[str], prefix: str, histories: Histories) -> None:
        self._prefix, self._histories = prefix, histories
        subjects = [split(pattern, prefix) for pattern in patterns]
        named = [each for each in subjects if each.kind != "batches" and each.name not in ("", "*", ">")]
        self.has_wildcard = len(named) < len(subjects)
        self.awaited = {each.name for each in named}
        self._ended: dict[str, Event] = {}
        self._last_end = 0.0
        self.subjects = {f"{each.prefix}.events.{'*' if self.has_wildcard else each.name}" for each in subjects}
        """Where the events that it needs are published."""

    def expect(self, stream: str) -> None:
        if len(self.awaited) < MAX_SUBJECTS:
            self.awaited.add(stream)

    def note_start(self, stream: str, run: str) -> None:
        """Forgets the end of an earlier run. A stream that fails at once may be heard to end before it starts."""
        self.expect(stream)
        if (end := self._ended.get(stream)) and end.run != run:
            del self._ended[stream]
        elif end:
            self._last_end = time.monotonic()

    def note(self, event: Event) -> None:
        """A stream that is changed or moved carries on in another run."""
        before = self._ended.get(event.stream)
        if event.event == "ended" and event.data.get("stopped") not in ("changed", "moved"):
            if len(self._ended) < MAX_SUBJECTS:
                self._ended[event.stream] = event
            if event.stream in self.awaited:
                self._last_end = time.monotonic()
        elif before and before.run != event.run:
            del self._ended[event.stream]

    def abandon(self, subject: str) -> None:
        """Ends the streams behind a subject whose file has gone on without the reader, unless their end is known."""
        cause = "this reader was away for too long, and the file ended without it"
        _, kind, name, _ = split(subject, self._prefix)
        for stream in self.awaited - self._ended.keys():
            if kind == "batches" or stream == name:
                self.note(
                    Event(subject, {}, [], 0, None, "", "", [], {"event": "ended", "stream": stream, "cause": cause})
                )

    def time_left(self) -> float | None:
        """Returns how long to wait for more, which is None while a stream plays."""
        if not self.awaited or not self.awaited <= self._ended.keys():
            return None
        patience = STRAGGLERS if self._count_missing() else LATECOMERS if self.has_wildcard else 0
        return max(self._last_end + patience - time.monotonic(), 0)

    def finish(self) -> int:
        """Logs the streams that were cut short, and returns how many of the last messages never came."""
        for stream in sorted(self.awaited):
            if cause := self._ended[stream].cause:
                log.error("the stream %s failed before its end: %s", stream, cause)
            elif why := self._ended[stream].data.get("stopped"):
                log.warning("the stream %s was stopped before its end: %s", stream, why)
        return self._count_missing()

    def _count_missing(self) -> int:
        missing = 0
        for subject, history in self._histories.items():
            _, kind, name, output = split(subject, self._prefix)
            event = self._ended.get(name)
            if kind != "batches" and event and (position := history.runs.get(str(event.run))):
                missing += max(count_published(event, output) - position.next, 0)
        return missing


def count_published(event: Event, output: str) -> int:
    """The stream's own count is a sum if it has several outputs, and then says nothing of an unnamed one."""
    try:
        return int((event["outputs"][output] if "outputs" in event.data else event.data)["published"])
    except (KeyError, OverflowError, TypeError, ValueError):
        return 0
