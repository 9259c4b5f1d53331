"""A small consumer of DLPack capsules, and a way to run a reader in a process that has the test driver."""

import ctypes
import fcntl
import json
import os
import struct
import subprocess
import sys
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p, py_object
from pathlib import Path

import numpy as np
from conftest import ON_TEST_DRIVER

USED = {b"dltensor": b"used_dltensor", b"dltensor_versioned": b"used_dltensor_versioned"}


def command_of(function, *arguments):
    module = function.__module__
    paths = [str(Path(__file__).parent), str(Path(__file__).parents[1])]
    call = f"{module}.{function.__name__}(*{json.loads(json.dumps(arguments, default=str))!r})"
    return [sys.executable, "-c", f"import sys; sys.path[:0] = {paths!r}; import {module}; {call}"]


def in_reader(function, *arguments, exit_code=0, **variables):
    """Returns what it has written to stderr."""
    command, environment = command_of(function, *arguments), ON_TEST_DRIVER | variables
    ended = subprocess.run(command, env=environment, stderr=subprocess.PIPE, text=True, timeout=120, check=False)
    assert ended.returncode == exit_code, ended.stderr
    return ended.stderr


def cuda(function, *arguments):
    code = getattr(ctypes.CDLL("libcuda.so.1"), function)(*arguments)
    assert code == 0, f"{function}: {code}"


def made(function, *arguments):
    handle = c_void_p()
    cuda(function, byref(handle), *arguments)
    return handle


def new_stream(flags=1):
    cuda("cuCtxSetCurrent", made("cuDevicePrimaryCtxRetain", 0))
    return made("cuStreamCreate", flags)


def counts():
    return json.loads(Path(os.environ["STREAMD_TEST_DRIVER_COUNTS"]).read_text())


def is_locked(path, start, length):
    """Tells whether a reader has any of those bytes."""
    with open(path, "rb") as file:
        found = fcntl.fcntl(file, fcntl.F_OFD_GETLK, struct.pack("hhqqi0q", fcntl.F_WRLCK, 0, start, length, 0))
    return struct.unpack_from("h", found)[0] == fcntl.F_RDLCK


def lock_of(array):
    """Returns a function that tells whether the array's slot is held."""
    place = array._memory.reference
    return lambda: is_locked(place["path"], place["offset"], place["header_length"])


class Consumed:
    """Takes a capsule as dlpack.h lays it out."""

    def __init__(self, array, **options):
        capsule, api = array.__dlpack__(**options), ctypes.PyDLL(None)
        api.PyCapsule_GetName.restype, api.PyCapsule_GetPointer.restype = c_char_p, c_void_p
        self.name = api.PyCapsule_GetName(py_object(capsule))
        self.managed = api.PyCapsule_GetPointer(py_object(capsule), self.name)
        api.PyCapsule_SetName(py_object(capsule), USED[self.name])
        if self.name == b"dltensor":
            *tensor, _, self.deleter = struct.unpack("PiiiBBHPPQPP", ctypes.string_at(self.managed, 64))
        else:
            fields = struct.unpack("IIPPQPiiiBBHPPQ", ctypes.string_at(self.managed, 80))
            self.major, _, _, self.deleter, self.flags, *tensor = fields
        data, kind, number, rank, code, bits, lanes, shape, strides, offset = tensor
        self.address, self.device, self.dtype = data + offset, (kind, number), (code, bits, lanes)
        self.shape = struct.unpack(f"{rank}q", ctypes.string_at(shape, 8 * rank))
        self.strides = strides and struct.unpack(f"{rank}q", ctypes.string_at(strides, 8 * rank))
        self.nbytes = int(np.prod(self.shape)) * bits // 8

    def queue_download(self, stream):
        """Returns bytes that are right once the stream has come this far."""
        pinned = made("cuMemHostAlloc", c_size_t(self.nbytes), 0)
        cuda("cuMemcpyDtoHAsync_v2", pinned, c_uint64(self.address), c_size_t(self.nbytes), stream)
        return np.frombuffer((ctypes.c_char * self.nbytes).from_address(pinned.value), np.uint8)

    def download(self):
        stream = new_stream()
        values = self.queue_download(stream)
        cuda("cuStreamSynchronize", stream)
        return values

    def delete(self):
        """Calls the deleter without the GIL."""
        ctypes.CFUNCTYPE(None, c_void_p)(self.deleter)(self.managed)
