"""Holds the frames that streamd chooses to those of torchcodec, vLLM and Qwen-VL. Takes a folder with all/*.mp4."""

import itertools
import json
import sys
from pathlib import Path

import numpy as np
import torch
from streamd_client.torch import Samples
from torchcodec.decoders import VideoDecoder
from torchcodec.samplers import clips_at_regular_indices

FOLDER, RATE = Path(sys.argv[1]), 30


def opened(**keys):
    dataset = {"files": "all/*.mp4", "cache": "cache"} | keys
    (FOLDER / "c.json").write_text(json.dumps({"device": "cpu", "datasets": {"d": dataset}}))
    return Samples("d", config=FOLDER / "c.json", binary="../bin/streamd")


def chosen(**keys):
    """Yields each video's decoder, and the frames of each of its samples."""
    with opened(**keys) as data:
        samples = [each.sample for each in data.__getitems__(range(len(data)))]
    for path in FOLDER.glob("all/*.mp4"):
        yield VideoDecoder(path), [each.indices for each in samples if FOLDER / each.path == path]


def indices(frames):
    return (frames.pts_seconds * RATE).round().long()


def compare(got, want):
    assert got == want.tolist(), (got, want)
    print("equal")


for count, (short, policy, stride) in itertools.product([3, 10], [("repeat_last",) * 2 + (2,), ("loop", "wrap", 1)]):
    for decoder, got in chosen(per_video=count, clip={"frames": 8, "stride": stride, "short": short}):
        keys = {"num_clips": count, "num_frames_per_clip": 8, "num_indices_between_frames": stride, "policy": policy}
        compare(got, indices(clips_at_regular_indices(decoder, **keys)))

for frames in 5, 8, 32:
    for decoder, [got] in chosen(clip={"frames": frames, "spread": "even"}):
        compare(got, indices(clips_at_regular_indices(decoder, num_clips=frames))[:, 0])
        compare(got, np.linspace(0, len(decoder) - 1, frames, dtype=int))
    for decoder, [got] in chosen(clip={"frames": frames, "spread": "even_rounded"}):
        compare(got, torch.linspace(0, len(decoder) - 1, frames).round())

with opened() as data:
    for path in FOLDER.glob("all/*.mp4"):
        decoder = VideoDecoder(path)
        seconds = np.random.default_rng(18).uniform(0, len(decoder) / RATE, 20).tolist()
        want = data.read(path, indices=indices(decoder.get_frames_played_at(seconds)))
        compare(data.read(path, seconds=seconds).tolist(), want)
