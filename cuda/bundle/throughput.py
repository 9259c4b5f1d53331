"""Times streams from packets to tensors in this process, or FFmpeg's decoding of them alone.

usage: throughput.py client|torch|ffmpeg STREAMS FRAMES
It times FRAMES frames of each stream, and prints what Go's benchmarks would.
"""

import contextlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from typing import Any

import streamd_client as streamd
from consumers import Client, Consumer, Torch
from daemons import HERE, running

WAY, STREAMS, FRAMES = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])


def rate(counts: Iterable[int], frames: int) -> float:
    """Takes the number of frames so far each time that it grows. The first quarter is for warming up."""
    start = None
    for count in counts:
        if start and count >= start[0] + frames:
            return (count - start[0]) / (time.perf_counter() - start[1])
        if not start and count >= frames / 4:
            start = count, time.perf_counter()
    raise EOFError("the frames have ended too soon")


def ffmpeg_alone(clip: str) -> None:
    """It keeps its outputs in step, and reports the frames of the first."""
    command = "ffmpeg -nostdin -v error -progress - -stats_period 0.02 -init_hw_device cuda=gpu:0,primary_ctx=1".split()
    decoding = "-threads 1 -hwaccel cuda -hwaccel_device gpu -hwaccel_output_format cuda -i".split()
    command += [*decoding, clip] * STREAMS
    command += [word for n in range(STREAMS) for word in ("-map", str(n))]
    command += "-vf format=cuda -f null /dev/null".split()  # which fails if it has fallen back to software
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ffmpeg:
        counts = (int(line.removeprefix("frame=")) for line in ffmpeg.stdout or () if line.startswith("frame="))
        try:
            print(f"BenchmarkFFmpegAlone 1 {STREAMS * rate(counts, FRAMES):.0f} frames/s")
        finally:
            ffmpeg.kill()


def to_tensors(name: str, config: dict[str, Any], subject: str, consumer: Consumer) -> None:
    """Only the frames that stay on the GPU count."""
    fetched = 0

    def take_all(messages: Iterable[Any]) -> Iterator[int]:
        nonlocal fetched
        count = 0
        for message in messages:
            if isinstance(message.image, streamd.DeviceArray):
                consumer.take(message.image)
                count += len(message.samples)
                yield count
            else:
                fetched += len(message.samples)

    with running(config) as (_, url), contextlib.closing(streamd.subscribe(subject, url=url, timeout=30)) as messages:
        speed = rate(take_all(messages), STREAMS * FRAMES)
        print(f"BenchmarkTo{WAY.title()}/{name} 1 {speed:.0f} frames/s {fetched} fetched")


def streams_and_batch(clip: str, consumer: Consumer) -> None:
    names = [f"s{n}" for n in range(STREAMS)]
    source = {"source": clip, "decoder": "nvdec", "pace": False, "loop": True}
    output = {"pipeline": "yolo", "transport": "cuda"}
    to_tensors("streams", {"streams": dict.fromkeys(names, source | output)}, "frames.>", consumer)
    batched = {"streams": dict.fromkeys(names, source), "batches": {"b": {"streams": names} | output}}
    to_tensors("batch", batched, "batches.b", consumer)


with tempfile.TemporaryDirectory() as folder:
    camera = f"{folder}/camera.mp4"
    subprocess.run([HERE / "camera-clip.sh", "libx264", "yuv420p", camera], check=True)
    if WAY == "ffmpeg":
        ffmpeg_alone(camera)
    else:
        streams_and_batch(camera, Torch() if WAY == "torch" else Client())
