"""A change in a stream's state."""

from dataclasses import dataclass
from typing import Any

from ._message import Message, parse_zone_event
from ._safetensors import MessageError, parse_object


@dataclass(frozen=True, eq=False)
class Event(Message):
    """A message on an events subject. It has no tensors. The `zones` of an `ended` are those left in an area."""

    data: dict[str, Any]
    """All its fields, as the daemon sent them."""

    @property
    def event(self) -> str:
        """What has happened, such as "connected" or "ended"."""
        return str(self.data["event"])

    @property
    def stream(self) -> str:
        return str(self.data["stream"])

    @property
    def cause(self) -> str | None:
        """Why the stream failed or breached an expectation, if it did."""
        return self.data.get("cause")

    def __getitem__(self, key: str) -> Any:
        return self.data[key]

    def __repr__(self) -> str:
        return f"Event({self.data})"


def parse_event(subject: str, body: bytes) -> Event:
    data = parse_object(body, f"{subject}: the event")
    if not isinstance(data.get("event"), str) or not isinstance(data.get("stream"), str):
        raise MessageError(f"{subject}: the event has no name, or no stream")
    try:
        zones = [parse_zone_event(each) for each in data.get("zones", [])]
    except (AttributeError, KeyError, TypeError) as error:
        raise MessageError(f"{subject}: the event's zones are malformed: {error!r}") from None
    return Event(subject, {}, [], 0, data.get("run"), "", "", [], data, zones=zones)
