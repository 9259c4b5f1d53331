"""What a subject says: its prefix, its kind and its stream."""

import functools
from typing import NamedTuple

KINDS = ("frames", "batches", "detections", "events")
# These carry requests, which a wide pattern such as ">" matches too.
OTHER_KINDS = ("bodies", "snapshot", "datasets", "cluster")


class Subject(NamedTuple):
    """A subject or a pattern in its parts. What it lacks is empty."""

    prefix: str
    kind: str
    name: str  # of the stream, or of the batch
    output: str


@functools.lru_cache(4096)
def split(subject: str, prefix: str) -> Subject:
    """The daemon's prefix may be longer than the one that is given."""
    words = [*subject.removeprefix(prefix + ".").split("."), "", "", ""]
    at = next(i for i, word in enumerate(words) if word in (*KINDS, *OTHER_KINDS, "*", ">", ""))
    return Subject(".".join([prefix, *words[:at]]), *words[at : at + 3])


def complete(subject: str, prefix: str) -> str:
    return subject if subject.startswith(prefix + ".") else f"{prefix}.{subject}"


def matches(pattern: str, subject: str) -> bool:
    wanted, words = pattern.split("."), subject.split(".")
    if wanted[-1] == ">" and len(words) >= len(wanted):
        wanted, words = wanted[:-1], words[: len(wanted) - 1]
    return len(wanted) == len(words) and all(each in ("*", word) for each, word in zip(wanted, words, strict=True))
