"""The safetensors format, read with no copy."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

MAX_HEADER = 16 << 20
MAX_TENSORS = 1024
MAX_RANK = 32
ALIGNMENT = 64

DTYPES = {"U8": "u1", "I8": "i1", "U16": "<u2", "I16": "<i2", "I32": "<i4", "I64": "<i8"}
DTYPES |= {"F16": "<f2", "F32": "<f4", "F64": "<f8"}
BFLOAT16 = np.dtype("<u2", metadata={"bfloat16": True})  # its bits, since NumPy lacks the type
NAMES = {np.dtype(dtype): name for name, dtype in DTYPES.items()}


class MessageError(ValueError):
    """A message cannot be read."""


def parse_object(text: bytes | str, what: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise MessageError(f"{what} is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise MessageError(f"{what} is not a JSON object")
    return value


def are_counts(values: object) -> bool:
    return isinstance(values, list) and all(type(value) is int and 0 <= value < 1 << 50 for value in values)


def decode(body: NDArray[np.uint8], widen: bool = True, data: Any = None) -> tuple[dict[str, Array], object]:
    """Returns views of a body's tensors, and its __metadata__. Unless it is widened, bfloat16 is uint16.

    With data, which has the tensors' bytes, the body is the header alone.
    """
    length = int.from_bytes(body[:8].tobytes(), "little")
    if length > min(len(body) - 8, MAX_HEADER):
        raise MessageError(f"not a safetensors file: of {len(body)} bytes, its header claims {length}")
    entries = parse_object(body[8 : 8 + length].tobytes(), "the safetensors header")
    metadata = entries.pop("__metadata__", None)
    if len(entries) > MAX_TENSORS:
        raise MessageError(f"the safetensors header names more than {MAX_TENSORS} tensors")
    data = body[8 + length :] if data is None else data
    return {name: view(name, entry, data, widen) for name, entry in entries.items()}, metadata


def view(name: str, entry: object, data: NDArray[np.uint8], widen: bool) -> Array:
    match entry:
        case {"dtype": str(kind), "shape": list(shape), "data_offsets": [begin, end]} if (
            len(shape) <= MAX_RANK and are_counts([begin, end, *shape]) and begin <= end <= len(data)
        ):
            pass
        case _:
            raise MessageError(f"the tensor {name[:60]!r} has no valid shape and place")
    if kind not in DTYPES and kind != "BF16":
        raise MessageError(f"the tensor {name[:60]!r} has the unknown dtype {kind[:20]!r}")
    dtype = np.dtype(DTYPES[kind]) if kind in DTYPES else BFLOAT16
    if math.prod(shape) * dtype.itemsize != end - begin or math.prod(filter(None, shape)) >= 1 << 50:
        raise MessageError(f"the tensor {name[:60]!r}, {kind} {shape}, does not make {end - begin} bytes")
    values = data[begin:end].view(dtype)
    return (widened(values) if kind == "BF16" and widen else values).reshape(shape)


def widened(bfloat16: Array) -> Array:
    return (bfloat16.astype(np.uint32) << np.uint32(16)).view(np.float32)


def is_bfloat16(array: Any) -> bool:
    """Tells a tensor that has not been widened from one of uint16."""
    return bool(array.dtype.metadata == BFLOAT16.metadata)


def encode(tensors: Mapping[str, ArrayLike]) -> list[memoryview]:
    """Returns a file in pieces, which share the arrays' memory."""
    arrays = {name: storable(name, value) for name, value in tensors.items()}
    names = sorted(arrays, key=lambda name: -arrays[name].itemsize)  # which aligns each with no gaps
    entries, at = {}, 0
    for name in names:
        array = arrays[name]
        entries[name] = {
            "dtype": NAMES[array.dtype],
            "shape": array.shape,
            "data_offsets": [at, at + array.nbytes],
        }
        at += array.nbytes
    header = json.dumps(entries).encode()
    header += b" " * (-(8 + len(header)) % ALIGNMENT)
    data = (arrays[name].reshape(-1).view(np.uint8).data for name in names)
    return [memoryview(len(header).to_bytes(8, "little") + header), *data]


def on_host(value: Any) -> Any:
    """Downloads the tensors of PyTorch and CuPy, which refuse numpy.asarray while they are on a GPU."""
    if isinstance(value, list | tuple) and value and hasattr(value[0], "__dlpack__"):
        return [on_host(each) for each in value]
    if hasattr(value, "detach") and hasattr(value, "cpu"):
        tensor = value.detach().cpu()
        return tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor
    return value.get() if hasattr(value, "__cuda_array_interface__") and hasattr(value, "get") else value


def storable(name: str, value: ArrayLike) -> Array:
    array = np.asarray(on_host(value), order="C")
    if array.dtype in NAMES:
        return array
    if array.dtype.kind in "bu":
        return array.astype(np.int64)
    raise TypeError(f"the output {name!r} is not an array of numbers, but of {array.dtype}")
