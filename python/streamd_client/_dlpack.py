"""Makes DLPack capsules of device memory.

A capsule's deleter may run on any thread, without the GIL, while an exception is pending or as Python exits, which a
ctypes callback does not survive. So NumPy makes the capsule, of a stand-in array that keeps the memory's owner alive,
and the description in it is then overwritten.
"""

import ctypes
import math
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p, py_object
from typing import Any

import numpy as np

from ._safetensors import is_bfloat16

CPU, CUDA = 1, 2
BFLOAT = 4
READ_ONLY, IS_COPIED = 1, 2


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class Versioned(ctypes.Structure):
    _fields_ = (
        ("version", c_int32 * 2),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", Tensor),
    )


class StandIn(np.ndarray[Any, Any]):
    owner: object


def make_capsule(array: Any, address: int, device: int, flags: int, max_version: tuple[int, int] | None) -> object:
    """The array gives the shape and the dtype, and is kept until the consumer lets go."""
    stand_in = StandIn(array.shape, array.dtype, bytearray(array.dtype.itemsize), strides=[0] * array.ndim)
    stand_in.owner = array
    try:
        capsule = stand_in.__dlpack__(max_version=max_version)
    except TypeError:  # before NumPy 2.1; every consumer takes the legacy kind too
        capsule = stand_in.__dlpack__()
    name = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    start = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
    if name == b"dltensor_versioned":
        managed = Versioned.from_address(start)
        managed.flags, tensor = flags, managed.tensor
    else:
        tensor = Tensor.from_address(start)
    tensor.data, tensor.device_type, tensor.device_id = address, CUDA, device
    if is_bfloat16(array):
        tensor.code = BFLOAT
    for axis in range(array.ndim if tensor.strides else 0):
        tensor.strides[axis] = math.prod(array.shape[axis + 1 :])
    return capsule
