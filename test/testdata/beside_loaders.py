"""Trains from a private daemon, in a process that decodes the same video with PyAV and torchcodec."""

import os
import sys
from pathlib import Path

import av
import torch
from streamd_client.torch import Dataset
from torchcodec.decoders import VideoDecoder

video, target = sys.argv[1:]
by_torchcodec = VideoDecoder(video)[:]
with av.open(video) as container:
    by_pyav = torch.stack([torch.from_numpy(frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)])

pipeline = [{"yuv_to_rgb": {"like": "ffmpeg"}}, {"layout": "nchw"}]
keys = {"files": video, "batch_size": len(by_pyav), "pipeline": pipeline, "cache": "cache"}
model = torch.nn.Conv2d(3, 1, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
losses = []
with Dataset("d", config={"device": "cpu", "datasets": {"d": keys}}) as data:
    for _ in range(3):
        for frames, _labels in data:
            assert torch.equal(frames, by_torchcodec) and torch.equal(frames, by_pyav.permute(0, 3, 1, 2))
            pixels = frames / 255
            loss = torch.nn.functional.mse_loss(model(pixels), pixels[:, :1])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
    children = [child for path in Path("/proc/self/task").glob("*/children") for child in path.read_text().split()]
    programs = {os.readlink(f"/proc/{child}/exe"): child for child in children}
    maps = Path(f"/proc/{programs[target + '/streamd_daemon/bin/streamd']}/maps").read_text()

assert all(target in line for line in maps.splitlines() if "/libav" in line), maps
assert "streamd_daemon/lib" not in Path("/proc/self/maps").read_text()
assert losses[2] < losses[1] < losses[0], losses
