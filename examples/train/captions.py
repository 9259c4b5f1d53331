"""Loads videos with their captions as a vision-language model takes them: a few frames of each, at its own shape."""

from pathlib import Path

from streamd_client.torch import Dataset

captions = {
    "manifest": {"file": Path(__file__).parent / "clips/captions.jsonl", "path": "video"},
    "clip": {"frames": 8, "spread": "even_rounded"},
    "batch_size": 4,
    "shuffle": True,
    "ragged": True,
    "pipeline": [{"yuv_to_rgb": {"like": "ffmpeg"}}, {"layout": "ntchw"}],
}

with Dataset("captions", config={"datasets": {"captions": captions}}) as data:
    for batch in data:
        for video, sample in zip(batch.image, batch.samples, strict=True):
            print(list(video.shape), sample.indices, sample.columns["caption"])
