"""Reads the streams that a daemon's nats.store has made."""

import base64
import calendar
import json
import re
from dataclasses import dataclass, field
from typing import Any

import nats.errors
from nats.aio.msg import Msg

from ._connection import MAX_BODY, Connection, header
from ._safetensors import are_counts

FORMAT = 1
TIMEOUT = 2.0
NO_STREAM, NO_MESSAGE = 10059, 10037
NO_JETSTREAM = (10039, 10076)
WRONG_REVISION = (10071, 10164)


class StoreError(RuntimeError):
    """A durable cannot go on: there is no store that it can read, or its name is not free."""


class RefusedError(nats.errors.Error):
    """JetStream has refused a request. Like the library's other errors, that may pass."""

    def __init__(self, code: int, text: str) -> None:
        super().__init__(text)
        self.code = code


@dataclass
class Stored:
    message: Msg  # with the subject that it was published on
    position: int
    time_ns: int


@dataclass
class Mark:
    """Stands for a stored message, and outlives it."""

    subject: str  # with no prefix
    position: int
    run: str = ""
    seq: int = 0
    lease: int = 0
    time_ns: int = 0
    reader: str = ""
    subjects: list[str] = field(default_factory=list)
    revision: int = 0  # its own position among the marks


MARK_KEYS = ("position", "run", "seq", "lease", "time_ns", "reader", "subjects")


def parse_time(text: str) -> int:
    """Servers write the same fields in two ways, always in UTC."""
    parts = re.match(r"(\d+)-(\d+)-(\d+)[T ](\d+):(\d+):(\d+)\.?(\d{0,9})", text)
    if not parts:
        raise StoreError(f"the store's server gives {text[:40]!r} for a time")
    *whole, fraction = parts.groups()
    return calendar.timegm(tuple(map(int, whole))) * 10**9 + int(fraction.ljust(9, "0"))


class Store:
    """Its methods try once."""

    def __init__(self, connection: Connection, prefix: str) -> None:
        self.prefix, self.root = prefix, prefix + "-store"
        self._nats = connection.nats
        self._results, self._marks = (f"{prefix.replace('.', '~')}-{kind}" for kind in ("results", "marks"))

    async def ask(self, subject: str, text: str = "") -> str | None:
        """Returns the answer on a subject below the root, if anybody gives one."""
        try:
            reply = await self._nats.request(f"{self.root}.{subject}", text.encode(), TIMEOUT)
        except (nats.errors.NoRespondersError, nats.errors.TimeoutError):
            return None
        return reply.data[:1000].decode(errors="replace")

    async def _call(self, subject: str, body: object = None, headers: dict[str, str] | None = None) -> Any:
        text = b"" if body is None else json.dumps(body).encode()
        answer = json.loads((await self._nats.request(subject, text, TIMEOUT, headers=headers)).data)
        if error := answer.get("error"):
            raise RefusedError(error.get("err_code"), error.get("description"))
        return answer

    async def look(self) -> None:
        """Raises an error unless both streams are there."""
        await self.extent()
        await self._call(f"$JS.API.STREAM.INFO.{self._marks}")

    async def extent(self) -> tuple[int, int]:
        """Returns the first and the last position that are kept."""
        info = await self._call(f"$JS.API.STREAM.INFO.{self._results}")
        stated = re.match(r"streamd store, format (\d+)", info["config"].get("description", ""))
        if not stated:
            raise StoreError(f"the JetStream stream {self._results} is not streamd's")
        if int(stated[1]) > FORMAT:
            raise StoreError(f"the store has format {stated[1]}, and this client knows only {FORMAT}; upgrade it")
        return max(info["state"]["first_seq"], 1), info["state"]["last_seq"]

    async def _get(self, request: dict[str, object]) -> Stored | None:
        reply = await self._nats.request(f"$JS.API.DIRECT.GET.{self._results}", json.dumps(request).encode(), TIMEOUT)
        if header(reply, "Status") == "404":
            return None
        if not header(reply, "Nats-Sequence"):
            raise RefusedError(0, header(reply, "Description"))
        reply.subject = header(reply, "Nats-Subject").replace(f"{self.root}.results.", f"{self.prefix}.", 1)
        return Stored(reply, int(header(reply, "Nats-Sequence")), parse_time(header(reply, "Nats-Time-Stamp")))

    async def at(self, position: int) -> Stored | None:
        return await self._get({"seq": position})

    async def after(self, position: int, pattern: str) -> Stored | None:
        return await self._get({"seq": position + 1, "next_by_subj": f"{self.root}.results.{pattern}"})

    async def last(self, subject: str) -> Stored | None:
        return await self._get({"last_by_subj": f"{self.root}.results.{subject}"})

    async def join(self, message: Msg) -> bool:
        """Gives a message the body that is kept in parts, and returns whether they are all still there."""
        if not header(message, "Streamd-Parts"):
            return True
        try:
            positions = json.loads(message.data)
        except ValueError:
            return False
        if not are_counts(positions):
            return False
        body = bytearray()
        for position in positions:
            part = await self.at(position)
            if not part and position >= (await self.extent())[0]:  # a server that is behind its leader has answered
                raise RefusedError(0, f"the part at position {position} is missing")
            if not part or part.message.subject != f"{self.root}.parts" or len(body) > MAX_BODY:
                return False
            body += part.message.data
        message.data = bytes(body)
        return True

    async def _get_mark(self, below: str, request: dict[str, object]) -> Mark | None:
        try:
            stored = (await self._call(f"$JS.API.STREAM.MSG.GET.{self._marks}", request))["message"]
        except RefusedError as error:
            if error.code == NO_MESSAGE:
                return None
            raise
        try:
            keys = json.loads(base64.b64decode(stored["data"]))
            subject = stored["subject"].removeprefix(f"{self.root}.{below}.")
            return Mark(subject, revision=stored["seq"], **{key: keys[key] for key in MARK_KEYS if key in keys})
        except (KeyError, TypeError, ValueError) as error:
            raise StoreError(f"the mark on {stored['subject']} is malformed: {error!r}") from None

    async def read_mark(self, below: str, subject: str) -> Mark | None:
        return await self._get_mark(below, {"last_by_subj": f"{self.root}.{below}.{subject}"})

    async def read_marks(self, below: str) -> list[Mark]:
        """Returns the oldest first."""
        marks: list[Mark] = []
        request: dict[str, object] = {"seq": 1, "next_by_subj": f"{self.root}.{below}.>"}
        while mark := await self._get_mark(below, request):
            marks.append(mark)
            request["seq"] = mark.revision + 1
        return marks

    async def write_mark(self, below: str, mark: Mark, revision: int) -> int:
        """Replaces the mark that has a revision, and returns the new one. That is 0 if another mark is there."""
        keys = {key: getattr(mark, key) for key in MARK_KEYS}
        headers = {"Nats-Expected-Last-Subject-Sequence": str(revision)}
        try:
            return int((await self._call(f"{self.root}.{below}.{mark.subject}", keys, headers))["seq"])
        except RefusedError as error:
            if error.code in WRONG_REVISION:
                return 0
            raise
