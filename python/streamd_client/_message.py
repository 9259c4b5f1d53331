"""What a message holds."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._json import read_tensors
from ._results import Crops, Detection, Results, ZoneEvent, list_detections, parse_crops
from ._rows import decode_masks
from ._safetensors import Array, MessageError, decode, parse_object

VERSION = 1


@dataclass(frozen=True)
class Sample:
    """The frame or the clip behind one row of a batch. A clip has indices. path, label, class_name and skipped
    are a dataset's."""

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
    path: str | None = None
    label: int = -1
    class_name: str | None = None
    indices: list[int] = field(default_factory=list)
    skipped: str | None = None


SAMPLE_KEYS = {each.name for each in fields(Sample)}


def parse_sample(keys: dict[str, Any]) -> Sample:
    return Sample(**{key: keys[key] for key in SAMPLE_KEYS & keys.keys()} | {"class_name": keys.get("class")})


def map_boxes(boxes: ArrayLike, sample: Sample, layout: str, shape: Sequence[int]) -> NDArray[np.float32]:
    given = np.asarray(boxes, np.float64)
    if given.size and given.shape[-1:] != (4,):
        raise ValueError(f"a box is x1, y1, x2, y2, and these have the shape {given.shape}")
    to_source = np.reshape(sample.to_source, (2, 3))
    corners = given.reshape(-1, 4)[:, [[0, 1], [2, 1], [0, 3], [2, 3]]]
    corners = (corners - to_source[:, 2]) @ np.linalg.inv(to_source[:, :2]).T
    corners = corners.clip(0, [shape[layout.index("w")], shape[layout.index("h")]])
    return np.hstack([corners.min(1), corners.max(1)]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Message(Results):
    """Tensors and their metadata. The arrays are read-only, and never change for as long as they are kept."""

    subject: str
    tensors: dict[str, Array]
    samples: list[Sample]
    seq: int
    run: str | None
    layout: str
    color: str
    names: list[str]
    """The name of each value of classes, if nms or classify has names."""
    text: str = field(default="", kw_only=True)
    """A model's reply, if that was text or JSON."""
    zones: list[ZoneEvent] = field(default_factory=list, kw_only=True)
    """The crossings, entries and exits that this frame has shown."""
    crops: dict[str, Crops] = field(default_factory=dict, kw_only=True)
    """The results of each each_box stage, by its `as`."""

    @property
    def stream(self) -> str:
        """The stream of the first row."""
        return self.samples[0].stream

    @property
    def boxes(self) -> NDArray[np.float32]:
        """x1, y1, x2, y2 of each detection, in the frame's own pixels."""
        return self._tensor("boxes")

    @property
    def ids(self) -> NDArray[np.int64]:
        """The track of each detection."""
        return self._tensor("ids")

    @property
    def keypoints(self) -> NDArray[np.float32]:
        """[detections, points, 3]: x, y and score."""
        return self._tensor("keypoints")

    @property
    def corners(self) -> NDArray[np.float32]:
        """[detections, 4, 2] of oriented boxes."""
        return self._tensor("corners")

    @cached_property
    def masks(self) -> NDArray[np.bool_]:
        """[detections, height, width] of the frame, decoded when they are first asked for."""
        masks = self._rows("masks")
        if isinstance(masks, np.ndarray):
            raise AttributeError(f"{self._describe()} has a model's own masks, which are in tensors")
        return decode_masks(masks, *frame_size(self.samples))

    @cached_property
    def detections(self) -> list[Detection]:
        """Each box with all that belongs to it."""
        self._tensor("boxes")
        others = tuple(stage + "." for stage in self.crops)
        own = {name: each for name, each in self.tensors.items() if not name.startswith(others)}
        found = list_detections(own, self.names, frame_size(self.samples))
        for stage, crops in self.crops.items():
            for crop in crops:
                found[crop.row].crops[stage] = crop
        return found

    @property
    def labels(self) -> NDArray[np.int64]:
        """Each row's label in its dataset, or -1."""
        return np.array([each.label for each in self.samples], np.int64)

    @property
    def padding(self) -> NDArray[np.bool_]:
        """Which rows only fill the batch up, and so are to be left out of a score."""
        return np.array([each.padding for each in self.samples], np.bool_)

    def map_boxes(self, row: int, boxes: ArrayLike) -> NDArray[np.float32]:
        """Takes x1, y1, x2, y2 in a row's source frame into the image. One that lies outside has no area."""
        return map_boxes(boxes, self.samples[row], self.layout, self.image.shape)

    def _describe(self) -> str:
        return f"the message on {self.subject}"


def frame_size(samples: Sequence[Sample]) -> tuple[int, int]:
    return (samples[0].width, samples[0].height) if samples else (0, 0)


def parse_zone_event(keys: dict[str, Any]) -> ZoneEvent:
    return ZoneEvent(keys["event"], keys["zone"], keys["id"], keys.get("direction"), keys.get("seconds"))


def parse(subject: str, body: NDArray[np.uint8], is_json: bool, widen: bool = True) -> Message:
    if is_json:
        tensors: dict[str, Array] = {}
        meta = parse_object(body.tobytes(), "the body")
    else:
        tensors, described = decode(body, widen)
        if not isinstance(described, dict) or not isinstance(described.get("streamd"), str):
            raise MessageError("the safetensors header has no streamd metadata")
        meta = parse_object(described["streamd"], "the metadata")
    if meta.get("version") != VERSION:
        raise MessageError(f"the message has format version {meta.get('version')}; this client reads {VERSION}")
    try:
        if is_json:
            tensors = read_tensors(meta)
        samples = [parse_sample(each) for each in meta["samples"]]
        seq, run, names = meta["seq"], meta.get("run"), list(meta.get("names", []))
        text, zones = meta.get("text", ""), [parse_zone_event(each) for each in meta.get("zones", [])]
        frame = frame_size(samples)
        crops = {stage: parse_crops(stage, notes, tensors, frame) for stage, notes in meta.get("crops", {}).items()}
        layout, color = meta["layout"], meta["color"]
        return Message(subject, tensors, samples, seq, run, layout, color, names, text=text, zones=zones, crops=crops)
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise MessageError(f"the metadata is malformed: {error!r}") from None


def load(path: str | os.PathLike[str]) -> Message:
    """Reads a file that `streamd export` has written."""
    name = os.fspath(path)
    return parse(name, np.fromfile(name, np.uint8), name.endswith(".json"))
