"""subscribe and serve for asyncio."""

from ._serve import serve
from ._subscribe import Subscription, subscribe

__all__ = ["Subscription", "serve", "subscribe"]
