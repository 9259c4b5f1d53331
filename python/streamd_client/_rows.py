"""Tensors that have a row for each box or crop. Rows that differ in size lie end to end, beside their lengths."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._safetensors import MAX_RANK, Array, MessageError

LENGTHS, SHAPES = ".lengths", ".shapes"
MAX_MASK_PIXELS = 1 << 28


def are_lengths(lengths: Array, total: int) -> bool:
    is_list = lengths.dtype == np.int32 and lengths.ndim == 1
    return is_list and lengths.min(initial=0) >= 0 and lengths.sum(dtype=np.int64) == total


def split(tensors: Mapping[str, Array], name: str) -> Array | list[Array]:
    """Returns what has a tensor's rows by their number."""
    whole, lengths = tensors[name], tensors.get(name + LENGTHS)
    if lengths is None:
        return whole
    if whole.ndim == 0 or not are_lengths(lengths, len(whole)):
        raise MessageError(f"the lengths of the rows of {name[:60]!r} do not add up")
    ends = lengths.cumsum().tolist()
    return [whole[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def read_shapes(tensors: Mapping[str, Array], name: str) -> list[list[int]]:
    """Returns that of each row of a dataset's ragged tensor, which is flat."""
    flat, table = tensors[name], tensors[name + SHAPES]
    is_table = table.dtype == np.int32 and table.ndim == 2 and table.size > 0 and table.min() > 0
    shapes: list[list[int]] = table.tolist() if is_table and table.shape[1] <= MAX_RANK else []
    if not shapes or flat.shape != (sum(map(math.prod, shapes)),):
        raise MessageError(f"the shapes of the rows of {name[:60]!r} do not add up")
    return shapes


def unflatten(flat: Any, shapes: Sequence[Sequence[int]]) -> list[Any]:
    """Returns views of the rows of a flat array or tensor."""
    starts = [0, *accumulate(map(math.prod, shapes))]
    return [flat[start:end].reshape(shape) for start, end, shape in zip(starts, starts[1:], shapes, strict=False)]


def each_row(tensors: Mapping[str, Array], count: int) -> list[dict[str, Array]]:
    """Returns each row of every tensor that has so many."""
    rows: list[dict[str, Array]] = [{} for _ in range(count)]
    for name, whole in tensors.items():
        is_lengths = name.endswith(LENGTHS) and name.removesuffix(LENGTHS) in tensors
        if not is_lengths and whole.ndim > 0 and len(parts := split(tensors, name)) == count:
            for row, part in zip(rows, parts, strict=True):
                row[name] = part
    return rows


def decode_masks(masks: Sequence[Array], width: int, height: int) -> NDArray[np.bool_]:
    """Each is COCO's uncompressed run lengths: column by column, starting with a run of zeros."""
    if not (type(width) is type(height) is int and width > 0 and 0 < width * height <= MAX_MASK_PIXELS):
        raise MessageError(f"a mask has 1 to {MAX_MASK_PIXELS} pixels, and the frame is {width}×{height}")
    if not all(are_lengths(runs, width * height) for runs in masks):
        raise MessageError(f"a mask's run lengths do not add up to the frame's {width}×{height} pixels")
    decoded = np.zeros((len(masks), height, width), np.bool_)
    for mask, runs in zip(decoded, masks, strict=True):
        columns = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(width, height)
        # Transposing is the slow part, so leave out the empty columns at both sides.
        first, end = runs[0] // height, width - (runs[-1] // height if len(runs) % 2 else 0)
        mask[:, first:end] = columns[first:end].T
    return decoded
