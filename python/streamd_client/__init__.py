"""Receives streamd's tensors and detections, and serves models to it. streamd_client.aio has the asyncio forms."""

from . import aio
from ._blocking import Subscription, serve, subscribe
from ._message import Message, Sample, load
from ._safetensors import MessageError

__all__ = ["Message", "MessageError", "Sample", "Subscription", "aio", "load", "serve", "subscribe"]
