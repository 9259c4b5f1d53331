"""A tensor that lies on a GPU."""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._device_memory import Memory
from ._dlpack import CPU, CUDA, IS_COPIED, READ_ONLY, make_capsule
from ._safetensors import decode, is_bfloat16, widened


@dataclass(frozen=True, eq=False, repr=False)
class DeviceArray:
    """`torch.from_dlpack` and `cupy.from_dlpack` take it with no copy, and `numpy.asarray` downloads it.

    A row or a range of rows is another DeviceArray. Any other index downloads.
    """

    _memory: Memory
    _offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    """For bfloat16, which NumPy lacks, it is uint16, and `is_bfloat16` is set."""

    @property
    def is_bfloat16(self) -> bool:
        return is_bfloat16(self)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["DeviceArray"]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice) and key.step in (None, 1):
            rows = range(len(self))[key]
            return self._rows(rows.start, (len(rows), *self.shape[1:]))
        if isinstance(key, int | np.integer) and not isinstance(key, bool):
            return self._rows(range(len(self))[operator.index(key)], self.shape[1:])
        return np.asarray(self)[key]

    def _rows(self, first: int, shape: tuple[int, ...]) -> "DeviceArray":
        offset = self._offset + first * math.prod(self.shape[1:]) * self.dtype.itemsize
        return replace(self, _offset=offset, shape=shape)

    def reshape(self, *shape: int | Sequence[int]) -> "DeviceArray":
        stand_in: Any = np.broadcast_to(np.uint8(), self.shape)
        return replace(self, shape=stand_in.reshape(*shape).shape)

    def view(self, dtype: DTypeLike) -> "DeviceArray":
        """Reads the bytes of the last axis as another type."""
        kind = np.dtype(dtype)
        count, rest = divmod(self.shape[-1] * self.dtype.itemsize, kind.itemsize)
        if rest:
            raise ValueError(f"the last axis of {self!r} holds no whole number of {kind}")
        return replace(self, shape=(*self.shape[:-1], count), dtype=kind)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """bfloat16 becomes float32, as with any other transport."""
        if copy is False:
            raise ValueError("a tensor on the GPU cannot become a NumPy array without a copy")
        values = np.empty(self.shape, self.dtype)
        self._memory.download(values.ctypes.data, self._offset, self.nbytes)
        return np.asarray(widened(values) if self.is_bfloat16 else values, dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA, self._memory.gpu.number

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """The tensor is complete before it is published, so no stream has to wait for it."""
        own = self.__dlpack_device__()
        wanted = own if dl_device is None else tuple(dl_device)
        if wanted == (CPU, 0) and copy is not False:
            options: Any = {"max_version": max_version, "copy": True}
            is_known = np.lib.NumpyVersion(np.__version__) >= "2.1.0"
            return np.asarray(self).__dlpack__(**options if is_known else {})
        if wanted != own:
            raise BufferError(f"the tensor is on the DLPack device {own}, and cannot be shared with {wanted}")
        array = replace(self, _memory=self._memory.copy(self._offset, self.nbytes), _offset=0) if copy else self
        flags = IS_COPIED if copy else 0 if self._memory.is_writable else READ_ONLY
        return make_capsule(array, array._memory.export() + array._offset, own[1], flags, max_version)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a deep copy has the values, as a NumPy array."""
        return np.asarray, (np.asarray(self),)

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={'bfloat16' if self.is_bfloat16 else self.dtype})"


@dataclass(frozen=True)
class DeviceBody:
    """A body whose header is here, and whose tensors are on a GPU."""

    header: NDArray[np.uint8]
    memory: Memory
    fetched: dict[str, NDArray[Any]]  # the tensors that a process which cannot download needs on the host

    @property
    def data(self) -> DeviceArray:
        return DeviceArray(self.memory, 0, (self.memory.size,), np.dtype(np.uint8))

    def decode(self) -> tuple[dict[str, Any], object]:
        return decode(self.header, False, self.data)

    def tobytes(self) -> bytes:
        return self.header.tobytes() + np.asarray(self.data).tobytes()


Body = NDArray[np.uint8] | DeviceBody
