"""The tensors of a message in the JSON encoding."""

import base64
from typing import Any

import numpy as np

from ._safetensors import NAMES, Array, MessageError, are_counts

DTYPES = {dtype.name: dtype for dtype in NAMES} | {"bfloat16": np.dtype(np.float32)}


def read_tensors(body: dict[str, Any]) -> dict[str, Array]:
    """A body that does not describe its tensors has only those of nms."""
    if "tensors" in body:
        return {name: read_tensor(name, entry, body) for name, entry in body["tensors"].items()}
    return {
        "boxes": np.array(body["boxes"], np.float32).reshape(-1, 4),
        "scores": np.array(body["scores"], np.float32),
        "classes": np.array(body["classes"], np.int32),
    }


def read_tensor(name: str, entry: dict[str, Any], body: dict[str, Any]) -> Array:
    values = entry["values"] if "values" in entry else body[name]
    dtype, shape = DTYPES[entry["dtype"]], entry["shape"]
    if not are_counts(shape):
        raise MessageError(f"the tensor {name[:60]!r} has no valid shape")
    if entry.get("ragged") and values:
        return np.concatenate([read_row(row, dtype) for row in values]).reshape(shape)
    return np.array(values, dtype).reshape(shape)  # NumPy reads null as NaN, and "Infinity" too


def read_row(row: object, dtype: np.dtype[Any]) -> Array:
    if isinstance(row, str):
        return np.frombuffer(base64.b64decode(row, validate=True), dtype)
    return np.array(row, dtype).reshape(-1)
