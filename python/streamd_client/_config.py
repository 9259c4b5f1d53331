"""Writes a dict as a config that the daemon reads back value for value."""

import enum
import numbers
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

# What is not plain ASCII is escaped, since YAML takes some of it for a line break, and no surrogate pairs as in JSON.
UNSAFE = re.compile(r'[^ -~]|["\\]')


class ConfigText:
    """YAML with each key and item on a line of its own, so that the line of a mistake names the key."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self._lines: list[tuple[str, str]] = []  # each with what it is of
        self._add("", config, "config", "")

    def encode(self) -> bytes:
        return "\n".join(text for text, _ in self._lines).encode()

    def explain(self, error: str, name: str) -> str:
        """Puts keys in the place of the lines and columns of a file with some name."""

        def place(match: re.Match[str]) -> str:
            return self._lines[min(int(match[1] or 1), len(self._lines)) - 1][1]

        return re.sub(re.escape(name) + r"\b(?::(\d+):\d+)?", place, error)

    def _add(self, before: str, value: Any, place: str, after: str) -> None:
        if isinstance(value, enum.Enum):
            value = value.value
        if hasattr(value, "__array__"):  # this keeps a float32's type, and so its 0.1
            array = np.asarray(value)
            value = list(array) if array.ndim else array[()]
        if isinstance(value, Mapping):
            self._lines.append((before + "{", place))
            for key, each in value.items():
                self._add(f"{_quote(str(key), place)}: ", each, f"{place}[{key!r}]", ",")
            self._lines.append(("}" + after, place))
        elif isinstance(value, Sequence) and not isinstance(value, str | bytes | bytearray):
            self._lines.append((before + "[", place))
            for i, each in enumerate(value):
                self._add("", each, f"{place}[{i}]", ",")
            self._lines.append(("]" + after, place))
        else:
            self._lines.append((before + _scalar(value, place) + after, place))


def _scalar(value: object, place: str) -> str:
    if value is None:
        return "null"
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, numbers.Rational) and value.denominator != 1:
        return str(float(value))
    if isinstance(value, numbers.Real):
        return str(value)
    if isinstance(value, str | os.PathLike):
        return _quote(os.fsdecode(value).replace("${", "$${"), place)
    raise TypeError(f"{place} is of type {type(value).__name__}; give text, a path, a number, a list or a dict")


def _quote(text: str, place: str) -> str:
    if re.search(r"[\ud800-\udfff]", text):
        raise ValueError(f"{place} has text that is not UTF-8")
    return '"' + UNSAFE.sub(lambda match: f"\\U{ord(match[0]):08x}", text) + '"'
