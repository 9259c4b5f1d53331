"""What a message holds."""

import os
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._safetensors import Array, MessageError, decode, parse_object

VERSION = 1


@dataclass(frozen=True)
class Sample:
    """The frame behind one row of a batch."""

    stream: str
    index: int
    pts_ns: int
    width: int
    height: int
    to_source: list[float]
    arrival_ns: int | None = None
    region: str | None = None
    drawn: list[dict[str, Any]] = field(default_factory=list)
    padding: bool = False
    camera_ns: int | None = None
    damaged: bool = False


SAMPLE_KEYS = {each.name for each in fields(Sample)}


@dataclass(frozen=True, eq=False)
class Message:
    """Tensors and their metadata. The arrays are read-only, and never change for as long as they are kept."""

    subject: str
    tensors: dict[str, Array]
    samples: list[Sample]
    seq: int
    run: str | None
    layout: str
    color: str
    names: list[str]
    """The name of each detection's class, if the nms stage has names."""

    @property
    def stream(self) -> str:
        """The stream of the first row."""
        return self.samples[0].stream

    @property
    def image(self) -> Array:
        return self._tensor("image")

    @property
    def boxes(self) -> NDArray[np.float32]:
        """x1, y1, x2, y2 of each detection, in the frame's own pixels."""
        return self._tensor("boxes")

    @property
    def scores(self) -> NDArray[np.float32]:
        return self._tensor("scores")

    @property
    def classes(self) -> NDArray[np.int32]:
        return self._tensor("classes")

    def _tensor(self, name: str) -> Array:
        if name not in self.tensors:
            raise AttributeError(f"the message on {self.subject} has no {name}, only {list(self.tensors)}")
        return self.tensors[name]


def parse(subject: str, body: NDArray[np.uint8], is_json: bool) -> Message:
    if is_json:
        tensors: dict[str, Array] = {}
        meta = parse_object(body.tobytes(), "the body")
    else:
        tensors, described = decode(body)
        if not isinstance(described, dict) or not isinstance(described.get("streamd"), str):
            raise MessageError("the safetensors header has no streamd metadata")
        meta = parse_object(described["streamd"], "the metadata")
    if meta.get("version") != VERSION:
        raise MessageError(f"the message has format version {meta.get('version')}; this client reads {VERSION}")
    try:
        if is_json:
            tensors["boxes"] = np.array(meta["boxes"], np.float32).reshape(-1, 4)
            tensors["scores"] = np.array(meta["scores"], np.float32)
            tensors["classes"] = np.array(meta["classes"], np.int32)
        samples = [Sample(**{key: each[key] for key in SAMPLE_KEYS & each.keys()}) for each in meta["samples"]]
        seq, run, names = meta["seq"], meta.get("run"), meta.get("names", [])
        return Message(subject, tensors, samples, seq, run, meta["layout"], meta["color"], names)
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise MessageError(f"the metadata is malformed: {error!r}") from None


def load(path: str | os.PathLike[str]) -> Message:
    """Reads a file that `streamd export` has written."""
    name = os.fspath(path)
    return parse(name, np.fromfile(name, np.uint8), name.endswith(".json"))
