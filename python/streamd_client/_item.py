"""One sample of a map-style dataset."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from ._message import Output, Sample, find_output

Self = TypeVar("Self", bound="Item")


@dataclass(frozen=True, eq=False, repr=False)
class Item:
    """Unpacks into its image, or a list of its outputs, and its label. Several crops of it make a first axis."""

    _batch: Any
    _outputs: dict[str, Output]
    _images: dict[str, Any]  # the whole batch's, as are the labels
    _labels: Any
    _position: int
    _count: int

    @classmethod
    def _split(cls: type[Self], batch: Any, outputs: dict[str, Output], count: int) -> list[Self]:
        """Returns the samples of a batch of any framework, which has so many."""
        images, labels = {name: batch[name] for name in outputs}, batch.labels
        return [cls(batch, outputs, images, labels, position, count) for position in range(count)]

    def _rows(self, name: str | None = None) -> slice:
        each = len(self._outputs[name].samples if name else self._batch.samples) // self._count
        return slice(self._position * each, (self._position + 1) * each)

    @property
    def image(self) -> Any:
        if "image" not in self._outputs:
            raise AttributeError(f"the sample has no image, only {list(self._outputs)}; take one as item[name]")
        return self["image"]

    @property
    def tensors(self) -> dict[str, Any]:
        """Each output's image by its name."""
        return {name: self[name] for name in self._outputs}

    @property
    def outputs(self) -> dict[str, Output]:
        """Each output's own layout, color and samples."""
        return {name: Output(o.layout, o.color, o.samples[self._rows(name)]) for name, o in self._outputs.items()}

    @property
    def label(self) -> Any:
        """int64, and -1 for a video with no class. With `multi_label`, float32 [classes] of 0 and 1."""
        return self._labels[self._rows().start]

    @property
    def samples(self) -> list[Sample]:
        """The record of each crop."""
        return list(self._batch.samples[self._rows()])

    @property
    def sample(self) -> Sample:
        """The record of the first crop, with the video's path and the indices of the frames."""
        return self.samples[0]

    def map_boxes(self, boxes: ArrayLike, *, crop: int = 0, output: str | None = None, **options: Any) -> Any:
        """As a batch's, for one of its crops."""
        name, described = find_output(self._outputs, output)
        row = range(len(described.samples))[self._rows(name)][crop]
        return self._batch.map_boxes(row, boxes, output=name, **options)

    def __iter__(self) -> Iterator[Any]:
        images = list(self.tensors.values())
        return iter((images[0] if len(images) == 1 else images, self.label))

    def __getitem__(self, key: str | int | slice) -> Any:
        """Returns the image of the output with a name, or a part of what the sample unpacks into."""
        if not isinstance(key, str):
            return tuple(self)[key]
        if key not in self._images:
            raise KeyError(f"the sample has no output {key!r}, only {list(self._images)}")
        rows = self._images[key][self._rows(key)]
        return rows[0] if len(rows) == 1 else rows

    def __len__(self) -> int:
        return 2

    def __repr__(self) -> str:
        return f"Item(path={self.sample.path!r}, indices={self.sample.indices}, label={self.label.tolist()})"
