"""usage: compare.py URL FOLDER COUNT

Receives COUNT messages with nats-py, and holds each to the exported file of the same time.
"""

import asyncio
import json
import sys
from pathlib import Path

import nats
import numpy
import safetensors.numpy


def metadata(body):
    header = json.loads(body[8 : 8 + int.from_bytes(body[:8], "little")])
    return json.loads(header["__metadata__"]["streamd"])


async def receive(url, count):
    connection = await nats.connect(url)
    frames = await connection.subscribe("streamd.frames.*", pending_bytes_limit=1 << 30)
    await connection.flush()
    print("subscribed", flush=True)
    return [await frames.next_msg(timeout=60) for _ in range(count)]


def main(url, folder, count):
    messages = asyncio.run(receive(url, int(count)))
    print("received", flush=True)
    sys.stdin.read()  # until the export has ended
    bodies = (path.read_bytes() for path in Path(folder).glob("*/*.safetensors"))
    exported = {metadata(body)["samples"][0]["pts_ns"]: body for body in bodies}
    same = 0
    for message in messages:
        meta = metadata(message.data)
        assert message.headers["Streamd-Seq"] == str(meta["seq"])
        if body := exported.get(meta["samples"][0]["pts_ns"]):
            got, want = (safetensors.numpy.load(data)["image"] for data in (message.data, body))
            assert got.dtype == want.dtype and numpy.array_equal(got, want), meta
            assert meta["samples"][0]["to_source"] == metadata(body)["samples"][0]["to_source"]
            same += 1
    print("same", same)


main(*sys.argv[1:])
