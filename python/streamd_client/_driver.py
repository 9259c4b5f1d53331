"""The few calls of NVIDIA's driver that a reader needs. As a script, it prints the UUIDs of the GPUs that it sees."""

import contextlib
import ctypes
import functools
import uuid
from collections.abc import Iterator
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

CAPTURE_MODE_RELAXED = 2
CAPTURE_ERRORS = range(900, 909)
EVENT_BLOCKING_SYNC, EVENT_DISABLE_TIMING = 1, 2
IPC_LAZY_ENABLE_PEER_ACCESS = 1
STREAM_NON_BLOCKING = 1
STREAM_LEGACY = c_void_p(1)


class CudaError(OSError):
    def __init__(self, function: str, code: int) -> None:
        name = ctypes.c_char_p()
        library().cuGetErrorName(code, byref(name))
        super().__init__(f"{function} failed with {(name.value or b'error').decode()} ({code})")
        self.code = code


class IpcHandle(ctypes.Structure):
    _fields_ = (("reserved", ctypes.c_ubyte * 64),)


@functools.cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def call(function: str, *arguments: object) -> None:
    if code := getattr(library(), function)(*arguments):
        raise CudaError(function, code)


def list_gpus() -> list[str]:
    """Returns their UUIDs, in the order of their numbers in this process."""
    call("cuInit", 0)
    count, device, name, found = c_int(), c_int(), ctypes.create_string_buffer(16), []
    call("cuDeviceGetCount", byref(count))
    for number in range(count.value):
        call("cuDeviceGet", byref(device), number)
        call("cuDeviceGetUuid_v2", name, device)
        found.append(f"GPU-{uuid.UUID(bytes=name.raw)}")
    return found


class Gpu:
    """A device's primary context, which PyTorch and CuPy use too. It is kept until the process ends."""

    def __init__(self, number: int) -> None:
        self.number = number
        self._context, self._stream, self._event, device = c_void_p(), c_void_p(), c_void_p(), c_int()
        call("cuDeviceGet", byref(device), number)
        call("cuDevicePrimaryCtxRetain", byref(self._context), device)
        with self._entered():
            call("cuStreamCreate", byref(self._stream), STREAM_NON_BLOCKING)
            call("cuEventCreate", byref(self._event), EVENT_BLOCKING_SYNC | EVENT_DISABLE_TIMING)

    @contextlib.contextmanager
    def _entered(self) -> Iterator[None]:
        """Leaves the thread as it was. In the relaxed mode, its calls do not end a graph's capture on other streams."""
        mode = c_int(CAPTURE_MODE_RELAXED)
        with contextlib.ExitStack() as undo:
            call("cuCtxPushCurrent_v2", self._context)
            undo.callback(library().cuCtxPopCurrent_v2, byref(c_void_p()))
            call("cuThreadExchangeStreamCaptureMode", byref(mode))
            undo.callback(library().cuThreadExchangeStreamCaptureMode, byref(mode))
            yield

    def open(self, handle: bytes) -> int:
        address, opaque = c_uint64(), IpcHandle.from_buffer_copy(handle)
        with self._entered():
            call("cuIpcOpenMemHandle_v2", byref(address), opaque, IPC_LAZY_ENABLE_PEER_ACCESS)
        return address.value

    def close(self, address: int) -> None:
        with self._entered():
            call("cuIpcCloseMemHandle", c_uint64(address))

    def clone(self, source: int, size: int) -> int:
        """Returns a new allocation that has a copy."""
        address = c_uint64()
        with self._entered():
            call("cuMemAlloc_v2", byref(address), c_size_t(max(size, 1)))
        self.copy(address.value, source, size)
        return address.value

    def free(self, address: int) -> None:
        with self._entered():
            call("cuMemFree_v2", c_uint64(address))

    def copy(self, to: int, source: int, size: int) -> None:
        """Copies to the host or within the device, and waits for that alone."""
        if not size:
            return
        with self._entered():
            call("cuMemcpyAsync", c_uint64(to), c_uint64(source), c_size_t(size), self._stream)
            call("cuStreamSynchronize", self._stream)

    def mark(self) -> None:
        """Notes the work that is queued on all streams. It would end a graph's capture, so none may be under way."""
        with self._entered():
            call("cuStreamIsCapturing", STREAM_LEGACY, byref(c_int()))  # fails harmlessly if a blocking stream is
            if hasattr(library(), "cuCtxRecordEvent"):
                call("cuCtxRecordEvent", self._context, self._event)
            else:  # before driver 555; this wait spins
                call("cuCtxSynchronize")

    def wait(self) -> None:
        """Sleeps until the marked work is done."""
        with self._entered():
            call("cuEventSynchronize", self._event)


if __name__ == "__main__":
    print(*list_gpus())
