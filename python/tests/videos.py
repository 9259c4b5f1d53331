"""Datasets for the tests. Every value of frame n is 4n."""

import json
import shutil
import subprocess

from conftest import STREAMD

SHUFFLED = {"clip": {"frames": 2}, "batch_size": 3, "shuffle": True}


def film(folder):
    """Makes two videos of 20 frames, one in each class."""
    graph = "nullsrc=s=16x12:r=10:d=2,format=gray,geq=lum=4*N"
    for name in "cat", "dog":
        (folder / name).mkdir()
    subprocess.run(
        ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", graph, "-c:v", "ffv1", folder / "cat/a.mkv"], check=True
    )
    shutil.copy(folder / "cat/a.mkv", folder / "dog/b.mkv")


def configure(folder, name="config.json", more=None, **keys):
    dataset = {"files": "*/*.mkv", "cache": ".cache"} | SHUFFLED | keys
    (folder / name).write_text(json.dumps({"device": "cpu", "shm": ".", "datasets": {"d": dataset}} | (more or {})))
    return folder / name


def opened(kind, folder, options=None, **keys):
    return kind("d", config=configure(folder, **keys), binary=STREAMD, **options or {})


def names(batches):
    """Names each clip, and checks that it shows what it names."""
    found = []
    for batch in batches:
        clips, labels = batch
        for clip, label, sample in zip(clips, labels, batch.samples, strict=True):
            assert [frame.max() // 4 for frame in clip] == sample.indices
            assert sample.path.startswith(sample.class_name) and ["cat", "dog"][label] == sample.class_name
        found.append([(sample.path, sample.index) for sample in batch.samples])
    return found
