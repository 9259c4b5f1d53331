"""What a message holds."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._boxes import map_and_keep, map_boxes
from ._device_array import Body, DeviceBody
from ._json import read_tensors
from ._results import Crops, Detection, Results, ZoneEvent, list_detections, parse_crops
from ._rows import SHAPES, decode_masks, read_shapes, unflatten
from ._safetensors import Array, MessageError, decode, parse_object

VERSION = 1
MAX_LABEL_CELLS = 1 << 28


@dataclass(frozen=True)
class Sample:
    """The frame or the clip behind one row of a batch. A clip has indices. path, label, labels, class_name,
    row, view, columns and skipped are a dataset's."""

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
    labels: list[int] = field(default_factory=list)
    """The numbers of all its classes, with `multi_label`."""
    row: int | None = None
    """The video's place in the dataset, or that of its row in the manifest, from 0."""
    view: int | None = None
    """Tells apart the clips and crops of one row, from 0."""
    columns: dict[str, str] = field(default_factory=dict)
    """The manifest's other values."""
    visible: list[list[float]] | None = None


@dataclass(frozen=True)
class Output:
    """Describes one of a batch's tensors. Its samples have that tensor's own frames, geometry and draws."""

    layout: str
    color: str
    samples: list[Sample]


def find_output(outputs: Mapping[str, Output], name: str | None) -> tuple[str, Output]:
    """A lone one needs no name."""
    if name is None and len(outputs) == 1:
        return next(iter(outputs.items()))
    if name is None or name not in outputs:
        raise ValueError(f"output= must be one of {list(outputs)}")
    return name, outputs[name]


SAMPLE_KEYS = {each.name for each in fields(Sample)}


def parse_sample(keys: dict[str, Any]) -> Sample:
    return Sample(**{key: keys[key] for key in SAMPLE_KEYS & keys.keys()} | {"class_name": keys.get("class")})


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
    outputs: dict[str, Output] = field(default_factory=dict, kw_only=True)
    """Those of a dataset that has the key, in its order. The message's own layout and samples are the first's."""
    class_count: int | None = field(default=None, kw_only=True)
    """How many classes a dataset with `multi_label` has."""

    def __getitem__(self, name: str) -> Any:
        """Returns a tensor, or with `ragged` a list of its rows."""
        if name not in self.tensors:
            raise KeyError(f"{self._describe()} has no {name!r}, only {list(self.outputs or self.tensors)}")
        if name + SHAPES in self.tensors:
            return unflatten(self.tensors[name], read_shapes(self.tensors, name))
        return self.tensors[name]

    @property
    def image(self) -> Any:
        """An array, or with `ragged` a list of one for each row. With `transport: cuda` it is a DeviceArray."""
        self._tensor("image")
        return self["image"]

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
    def labels(self) -> Array:
        """Each row's label in its dataset as int64, or -1. With `multi_label`, float32 [rows, classes] of 0 and 1."""
        if self.class_count is None:
            return np.array([each.label for each in self.samples], np.int64)
        hot = np.zeros((len(self.samples), self.class_count), np.float32)
        for row, sample in zip(hot, self.samples, strict=True):
            row[sample.labels] = 1
        return hot

    @property
    def padding(self) -> NDArray[np.bool_]:
        """Which rows only fill the batch up, and so are to be left out of a score."""
        return np.array([each.padding for each in self.samples], np.bool_)

    @overload
    def map_boxes(
        self, row: int, boxes: ArrayLike, *, output: str | None = None, return_kept: Literal[False] = False
    ) -> NDArray[np.float32]: ...

    @overload
    def map_boxes(
        self, row: int, boxes: ArrayLike, *, output: str | None = None, return_kept: Literal[True]
    ) -> tuple[NDArray[np.float32], NDArray[np.bool_]]: ...

    def map_boxes(self, row: int, boxes: ArrayLike, *, output: str | None = None, return_kept: bool = False) -> Any:
        """Takes x1, y1, x2, y2 in a row's source frame into the image. One that lies outside has no area.

        With return_kept, it also returns a mask of those that the image still shows.
        """
        name, described = find_output(self._images(), output)
        self._tensor(name)
        move = map_and_keep if return_kept else map_boxes
        return move(boxes, described.samples[row], described.layout, (1, *self[name][row].shape))

    def _images(self) -> dict[str, Output]:
        return self.outputs or {"image": Output(self.layout, self.color, self.samples)}

    def _describe(self) -> str:
        return f"the message on {self.subject}"


def frame_size(samples: Sequence[Sample]) -> tuple[int, int]:
    return (samples[0].width, samples[0].height) if samples else (0, 0)


def parse_zone_event(keys: dict[str, Any]) -> ZoneEvent:
    return ZoneEvent(keys["event"], keys["zone"], keys["id"], keys.get("direction"), keys.get("seconds"))


def parse_output(keys: dict[str, Any], first: list[Sample]) -> Output:
    samples = [parse_sample(each) for each in keys["samples"]] if "samples" in keys else first
    return Output(keys["layout"], keys["color"], samples)


def parse_class_count(count: int | None, samples: Sequence[Sample]) -> int | None:
    if count is None:
        return None
    if type(count) is not int or not 0 <= count * len(samples) <= MAX_LABEL_CELLS:
        raise ValueError(f"the labels of all rows have at most {MAX_LABEL_CELLS} values")
    if not all(type(label) is int and 0 <= label < count for each in samples for label in each.labels):
        raise ValueError(f"a label is not one of the {count} classes")
    return count


def parse(subject: str, body: Body, is_json: bool, widen: bool = True) -> Message:
    if is_json:
        tensors: dict[str, Array] = {}
        meta = parse_object(body.tobytes(), "the body")
    else:
        tensors, described = body.decode() if isinstance(body, DeviceBody) else decode(body, widen)
        if not isinstance(described, dict) or not isinstance(described.get("streamd"), str):
            raise MessageError("the safetensors header has no streamd metadata")
        meta = parse_object(described["streamd"], "the metadata")
    if meta.get("version") != VERSION:
        raise MessageError(f"the message has format version {meta.get('version')}; this client reads {VERSION}")
    try:
        if is_json:
            tensors = read_tensors(meta)
        elif isinstance(body, DeviceBody):  # only the images stay there
            images = {"image"} | {each["name"] for each in meta.get("outputs", [])}
            tensors |= body.fetched
            tensors |= {name: np.asarray(each) for name, each in tensors.items() if name not in images}
        samples = [parse_sample(each) for each in meta["samples"]]
        seq, run, names = meta["seq"], meta.get("run"), list(meta.get("names", []))
        text, zones = meta.get("text", ""), [parse_zone_event(each) for each in meta.get("zones", [])]
        frame = frame_size(samples)
        crops = {stage: parse_crops(stage, notes, tensors, frame) for stage, notes in meta.get("crops", {}).items()}
        layout, color = meta["layout"], meta["color"]
        extras: dict[str, Any] = {"text": text, "zones": zones, "crops": crops}
        extras["outputs"] = {each["name"]: parse_output(each, samples) for each in meta.get("outputs", [])}
        extras["class_count"] = parse_class_count(meta.get("class_count"), samples)
        return Message(subject, tensors, samples, seq, run, layout, color, names, **extras)
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise MessageError(f"the metadata is malformed: {error!r}") from None


def load(path: str | os.PathLike[str]) -> Message:
    """Reads a file that `streamd export` has written."""
    name = os.fspath(path)
    return parse(name, np.fromfile(name, np.uint8), name.endswith(".json"))
