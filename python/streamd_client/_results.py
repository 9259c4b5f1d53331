"""What the stages after a model say of single objects. Every place is in the frame's own pixels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._rows import LENGTHS, decode_masks, each_row, split
from ._safetensors import Array, MessageError

Size = tuple[int, int]


@dataclass(frozen=True)
class ZoneEvent:
    """A track has `crossed` a line in a direction, `entered` an area, or `left` one after so many seconds."""

    event: str
    zone: str
    id: int
    direction: str | None = None
    seconds: float | None = None


@dataclass(frozen=True, eq=False)
class Detection:
    """One object in a frame. What the pipeline does not give is None."""

    box: NDArray[np.float32]
    score: float
    class_id: int
    name: str | None
    id: int | None
    """Its track."""
    tensors: dict[str, Array] = field(repr=False)
    """Its row of each tensor."""
    _frame: Size = field(repr=False)
    crops: dict[str, "Crop"] = field(default_factory=dict)
    """By the name of each each_box stage that has taken it."""

    @property
    def keypoints(self) -> NDArray[np.float32] | None:
        """x, y and the score of each."""
        return self.tensors.get("keypoints")

    @property
    def corners(self) -> NDArray[np.float32] | None:
        """x and y of an oriented box's four corners."""
        return self.tensors.get("corners")

    @cached_property
    def mask(self) -> NDArray[np.bool_] | None:
        """[height, width] of the frame, decoded when it is first asked for."""
        runs = self.tensors.get("masks")
        if runs is None or runs.ndim != 1 or runs.dtype != np.int32:  # a model's own are in tensors
            return None
        return decode_masks([runs], *self._frame).squeeze(0)


def list_detections(tensors: Mapping[str, Array], names: Sequence[str], frame: Size) -> list[Detection]:
    boxes, scores, classes = (tensors.get(name, np.empty(())) for name in ("boxes", "scores", "classes"))
    if scores.ndim != 1 or boxes.shape != (len(scores), 4) or classes.shape != scores.shape:
        raise MessageError(f"the tensors {list(tensors)} are not those of nms")
    ids = tensors["ids"].tolist() if np.shape(tensors.get("ids", 0)) == scores.shape else []
    return [
        Detection(boxes[i], float(scores[i]), int(classes[i]), optional(names, i), optional(ids, i), row, frame)
        for i, row in enumerate(each_row(tensors, len(scores)))
    ]


def optional(entries: Sequence[Any], place: int) -> Any:
    return entries[place] if place < len(entries) else None


@dataclass(frozen=True, eq=False)
class Crop:
    """What an each_box stage has made of one box. What its pipeline does not end with is None."""

    row: int
    """The box's place among the detections."""
    names: list[str]
    """Those of its classes, the best first."""
    text: str | None
    detections: list[Detection] | None
    """Those found within it, if its pipeline ends in nms."""
    tensors: dict[str, Array] = field(repr=False)
    """Its row of each tensor."""

    @property
    def name(self) -> str | None:
        """Of its best class, as class_id and score are."""
        return self.names[0] if self.names else None

    @property
    def class_id(self) -> int | None:
        return self._best("classes")  # type: ignore[no-any-return]

    @property
    def score(self) -> float | None:
        return self._best("scores")  # type: ignore[no-any-return]

    @property
    def image(self) -> Array | None:
        return self.tensors.get("image")

    @property
    def jpeg(self) -> bytes | None:
        return self.tensors["jpeg"].tobytes() if "jpeg" in self.tensors else None

    def _best(self, name: str) -> Any:
        values = self.tensors.get(name)
        return values.item(0) if values is not None and values.size else None


class Results:
    """The tensors that a frame's pipeline and a crop's can both end with."""

    tensors: dict[str, Array]

    @property
    def image(self) -> Array:
        return self._tensor("image")

    @property
    def scores(self) -> NDArray[np.float32]:
        return self._tensor("scores")

    @property
    def classes(self) -> NDArray[np.int32]:
        """One for each box after nms, and [rows, top] after classify."""
        return self._tensor("classes")

    @property
    def jpeg(self) -> list[bytes]:
        """The picture of each row."""
        return [row.tobytes() for row in self._rows("jpeg")]

    def _describe(self) -> str:
        raise NotImplementedError

    def _tensor(self, name: str) -> Array:
        if name not in self.tensors:
            raise AttributeError(f"{self._describe()} has no {name}, only {list(self.tensors)}")
        return self.tensors[name]

    def _rows(self, name: str) -> Array | list[Array]:
        self._tensor(name)
        return split(self.tensors, name)


@dataclass(frozen=True, eq=False)
class Crops(Results):
    """All that one each_box stage has made of a frame. Iterating gives each Crop."""

    stage: str
    """The stage's `as`."""
    rows: NDArray[np.int32]
    """The boxes that were taken. Everything else has a row for each of them."""
    tensors: dict[str, Array] = field(repr=False)
    names: list[list[str]]
    text: list[str]
    layout: str | None
    color: str | None
    _frame: Size = field(repr=False)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Crop]:
        for i, row in enumerate(each_row(self.tensors, len(self))):
            # The usual ending is taken by the lengths for each crop, so those for each box within it have another.
            tensors = {name.replace(".box_lengths", LENGTHS): each for name, each in row.items()}
            names = optional(self.names, i) or []
            within = list_detections(tensors, names, self._frame) if "boxes" + LENGTHS in self.tensors else None
            yield Crop(int(self.rows[i]), names, optional(self.text, i), within, tensors)

    def _describe(self) -> str:
        return f"each_box's {self.stage}"


def parse_crops(stage: str, notes: dict[str, Any], tensors: Mapping[str, Array], frame: Size) -> Crops:
    own = {name.removeprefix(stage + "."): each for name, each in tensors.items() if name.startswith(stage + ".")}
    rows = own.pop("rows")
    if rows.dtype != np.int32 or rows.ndim != 1 or not ((rows >= 0) & (rows < len(tensors["boxes"]))).all():
        raise MessageError(f"the crops named {stage[:60]!r} are of boxes that the message lacks")
    names, text = [list(each) for each in notes.get("names", [])], list(notes.get("text", []))
    return Crops(stage, rows, own, names, text, notes.get("layout"), notes.get("color"), frame)
