"""Makes a reply of what a model returns."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._safetensors import encode

Outputs = str | ArrayLike | Sequence[Any] | Mapping[str, Any]


def encode_outputs(outputs: Outputs) -> list[memoryview]:
    """Whatever can be tensors is sent as tensors, so nested lists of numbers are arrays and not JSON."""
    if isinstance(outputs, str):
        return [memoryview(outputs.encode())]
    if not isinstance(outputs, Mapping | list | tuple):
        return encode({"0": outputs})
    named = outputs if isinstance(outputs, Mapping) else {str(place): each for place, each in enumerate(outputs)}
    try:
        return encode(named)
    except (TypeError, ValueError) as not_tensors:
        try:
            text = json.dumps(outputs, ensure_ascii=False, allow_nan=False, default=plain_number)
        except TypeError as not_json:
            raise TypeError(f"the reply is neither tensors ({not_tensors}) nor JSON ({not_json})") from None
    return [memoryview(text.encode())]


def plain_number(value: object) -> object:
    if isinstance(value, np.number | np.bool_):
        return value.item()
    raise TypeError(f"it holds a {type(value).__name__}")
