"""Two ways to use a tensor on the GPU: PyTorch, and the driver's own calls for a host that lacks it."""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p, py_object
from typing import Any

import numpy as np
from numpy.typing import NDArray
from streamd_client import DeviceArray

Values = NDArray[Any]


def address_in(capsule: object) -> int:
    """The address is the first field of what a DLPack capsule points to."""
    get_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
    return c_uint64.from_address(get_pointer(capsule, b"dltensor")).value


class Client:
    def __init__(self) -> None:
        self._driver = ctypes.CDLL("libcuda.so.1")
        self._context, device = c_void_p(), c_int()
        self._check("cuInit", 0)
        self._check("cuDeviceGet", byref(device), 0)
        self._check("cuDevicePrimaryCtxRetain", byref(self._context), device)
        name = ctypes.create_string_buffer(256)
        self._check("cuDeviceGetName", name, len(name), device)
        self._is_test_driver = b"test driver" in name.value

    def _check(self, function: str, *arguments: object) -> None:
        code = getattr(self._driver, function)(*arguments)
        assert code == 0, f"{function} has failed with {code}"

    def _call(self, function: str, *arguments: object) -> None:
        self._check("cuCtxSetCurrent", self._context)
        self._check(function, *arguments)

    def _allocate(self, size: int) -> c_uint64:
        address = c_uint64()
        self._call("cuMemAlloc_v2", byref(address), c_size_t(size))
        return address

    def _download(self, address: int, values: Values) -> Values:
        self._call("cuMemcpyDtoH_v2", c_void_p(values.ctypes.data), c_uint64(address), c_size_t(values.nbytes))
        return values

    def take(self, image: DeviceArray) -> Any:
        return image, image.__dlpack__()

    def address(self, tensor: Any) -> int:
        return address_in(tensor[1])

    def values(self, tensor: Any) -> Values:
        image = tensor[0]
        values = self._download(self.address(tensor), np.empty(image.shape, image.dtype))
        return (values.astype(np.uint32) << 16).view(np.float32) if image.is_bfloat16 else values

    def brightest(self, tensor: Any) -> Any:
        return self.values(tensor).max().reshape(1)

    def copy_late(self, tensor: Any) -> Callable[[], Values]:
        """Queues a copy behind slow work, on a stream of its own. Returns what waits for it, and keeps no tensor."""
        values, stream, non_blocking = np.empty(tensor[0].shape, tensor[0].dtype), c_void_p(), 1
        size = 1 << (10 if self._is_test_driver else 30)
        ballast, copy = self._allocate(size), self._allocate(values.nbytes)
        self._call("cuStreamCreate", byref(stream), non_blocking)
        for _ in range(900):  # fewer than fill the driver's queue
            self._call("cuMemsetD8Async", ballast, 0, c_size_t(size), stream)
        self._call("cuMemcpyDtoDAsync_v2", copy, c_uint64(self.address(tensor)), c_size_t(values.nbytes), stream)
        assert self._is_test_driver or self._driver.cuStreamQuery(stream), "the slow work has ended too soon to tell"

        def wait() -> Values:
            self._call("cuStreamSynchronize", stream)
            return self._download(copy.value, values)

        return wait


class Torch:
    def __init__(self) -> None:
        import torch

        self._torch = torch
        torch.zeros(1, device="cuda")

    def take(self, image: DeviceArray) -> Any:
        return self._torch.from_dlpack(image)

    def address(self, tensor: Any) -> int:
        return int(tensor.data_ptr())

    def values(self, tensor: Any) -> Values:
        return np.asarray(tensor.float().cpu().numpy())

    def brightest(self, tensor: Any) -> Any:
        return tensor.max().reshape(1)

    def copy_late(self, tensor: Any) -> Callable[[], Values]:
        stream, copy = self._torch.cuda.Stream(), self._torch.empty_like(tensor)
        with self._torch.cuda.stream(stream):
            self._torch.cuda._sleep(2_000_000_000)  # cycles
            copy.copy_(tensor)
        assert not stream.query(), "the slow work has ended too soon to tell"

        def wait() -> Values:
            stream.synchronize()
            return self.values(copy)

        return wait


Consumer = Client | Torch
