"""Print a line for each tensor that streamd publishes, with no code of streamd's.

pip install nats-py numpy safetensors
python examples/subscribe.py [URL]
"""

import asyncio
import json
import sys

import nats
import safetensors.numpy


async def watch(url: str) -> None:
    connection = await nats.connect(url)
    frames = await connection.subscribe("streamd.frames.>")
    async for message in frames.messages:
        if "Streamd-Body" in (message.headers or {}):
            print(f"{message.subject}: a reference, which docs/protocol.md says how to follow", flush=True)
            continue
        tensors = safetensors.numpy.load(message.data)
        image = tensors["image"] if "image" in tensors else tensors["jpeg"]
        length = int.from_bytes(message.data[:8], "little")
        header = json.loads(message.data[8 : 8 + length])
        frame = json.loads(header["__metadata__"]["streamd"])["samples"][0]
        print(f"{frame['stream']}: frame {frame['index']}, {image.dtype} {image.shape}", flush=True)


if __name__ == "__main__":
    asyncio.run(watch(sys.argv[1] if len(sys.argv) > 1 else "nats://127.0.0.1:4222"))
