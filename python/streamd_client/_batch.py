"""A dataset's batch, as NumPy arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ._device_array import Body
from ._message import Message, parse


@dataclass(frozen=True, eq=False)
class Batch(Message):
    """A message that unpacks into its image, or a list of its outputs, and its labels. Its arrays may be changed."""

    def __iter__(self) -> Iterator[Any]:
        images = [self[name] for name in self.outputs or ["image"]]
        return iter((images[0] if len(images) == 1 else images, self.labels))


def read_batch(subject: str, body: Body) -> Batch:
    return Batch(**vars(parse(subject, body, False)))
