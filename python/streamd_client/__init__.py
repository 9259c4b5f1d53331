"""Receives streamd's tensors, detections and datasets, and serves models to it.

streamd_client.aio has the asyncio forms, and streamd_client.torch the dataset for PyTorch.
"""

from . import aio
from ._base import SkippedVideo
from ._batch import Batch
from ._blocking import Subscription, serve, subscribe
from ._captures import capturing
from ._daemons import DatasetError
from ._dataset import Dataset
from ._device_array import DeviceArray
from ._event import Event
from ._item import Item
from ._message import Message, Sample, load
from ._results import Crop, Crops, Detection, ZoneEvent
from ._safetensors import MessageError
from ._samples import Samples
from ._store import StoreError

__all__ = ["Batch", "Dataset", "DatasetError", "Event", "Message", "MessageError", "Sample", "Subscription"]
__all__ += ["Crop", "Crops", "Detection", "StoreError", "ZoneEvent", "aio", "load", "serve", "subscribe"]
__all__ += ["DeviceArray", "Item", "Samples", "SkippedVideo", "capturing"]
