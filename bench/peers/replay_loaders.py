"""Each data loader's quickest way to endless batches of shuffled imagenet clips. Defaults are the tuning that won."""

import ctypes
import itertools
import json
import os
import random
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import torch
from torch.utils.data import DataLoader, WeightedRandomSampler, default_collate
from torchvision.transforms.v2 import functional as tv

FRAMES, STRIDE, STEP, BATCH = 16, 2, 32, 8
SHORT, CROP = 256, 224
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
MEAN_LEVELS, STD_LEVELS = [255 * mean for mean in MEAN], [255 * std for std in STD]
CORES = len(os.sched_getaffinity(0))


class Clip(NamedTuple):
    path: str
    start: int

    @property
    def indices(self) -> list[int]:
        return list(range(self.start, self.start + FRAMES * STRIDE, STRIDE))


# Each batch comes with the name of its first clip.
Batch = tuple[torch.Tensor, Clip]
Batches = Generator[Batch, None, None]
Reader = Callable[[Clip], torch.Tensor]
# What fills the cores: a thread for each, a DataLoader process for each, or the threads of one decoder.
Workers = Literal["threads", "processes", "ffmpeg"]


@dataclass
class Videos:
    folder: Path
    paths: list[str]
    width: int
    height: int
    frames: int
    rate: float

    @property
    def resized(self) -> tuple[int, int]:
        return SHORT, self.width * SHORT // self.height

    def clips(self) -> list[Clip]:
        starts = range(0, self.frames - (FRAMES - 1) * STRIDE, STEP)
        return [Clip(path, start) for path in self.paths for start in starts]

    def shuffled(self) -> Iterator[list[Clip]]:
        """Runs one epoch into the next, so that no worker idles between them."""
        clips = self.clips()
        order = (clip for epoch in itertools.count() for clip in random.Random(epoch).sample(clips, len(clips)))
        while True:
            yield list(itertools.islice(order, BATCH))


def keep_freed_memory() -> None:
    """The peers allocate every batch anew. This keeps that from costing them page faults."""
    trim_threshold, mmap_max, arena_max = -1, -4, -8
    for option, value in {trim_threshold: 2_000_000_000, mmap_max: 0, arena_max: 1}.items():
        ctypes.CDLL(None).mallopt(option, value)


def shrink(frames: torch.Tensor) -> torch.Tensor:
    """Resizes channels-last uint8, torchvision's quickest kind, and crops. Frames of the right size are not copied."""
    return tv.center_crop(tv.resize(frames, [SHORT], antialias=True), [CROP])


def normalize(pixels: torch.Tensor) -> torch.Tensor:
    """Scales and normalizes at once, in place."""
    floats = tv.to_dtype(pixels.contiguous(), torch.float32)
    tv.normalize(floats.transpose(1, 2), MEAN_LEVELS, STD_LEVELS, inplace=True)
    return floats


@dataclass
class Pixels:
    """A dataset of uint8 batches: a quarter of the bytes to collate, and to pass between processes."""

    read: Reader

    def __getitem__(self, clips: list[Clip]) -> Batch:
        return default_collate([self.read(clip).transpose(0, 1) for clip in clips]), clips[0]


def in_parallel(videos: Videos, read: Reader, workers: Workers) -> Batches:
    dataset, order = Pixels(read), videos.shuffled()

    def finish(batch: Batch) -> Batch:
        return normalize(batch[0]), batch[1]

    if workers != "threads":
        processes = {"processes": CORES, "ffmpeg": 0}[workers]
        yield from map(finish, DataLoader(dataset, batch_size=None, sampler=order, num_workers=processes))
        return
    with ThreadPoolExecutor(CORES, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        futures = (pool.submit(lambda clips: finish(dataset[clips]), clips) for clips in order)
        queue = deque(itertools.islice(futures, 2 * CORES))
        try:
            for future in futures:
                queue.append(future)
                yield queue.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def torchcodec(
    videos: Videos,
    workers: Workers = "threads",
    seek: Literal["approximate", "exact"] = "approximate",
    resize: Literal["torchvision", "decoder"] = "torchvision",
) -> Batches:
    from torchcodec.decoders import VideoDecoder
    from torchcodec.transforms import Resize

    transforms = {"torchvision": None, "decoder": [Resize(videos.resized)]}[resize]
    threads = CORES if workers == "ffmpeg" else 1

    def read(clip: Clip) -> torch.Tensor:
        decoder = VideoDecoder(clip.path, seek_mode=seek, num_ffmpeg_threads=threads, transforms=transforms)
        return shrink(decoder.get_frames_at(clip.indices).data)

    return in_parallel(videos, read, workers)


def torchcodec_mallopt(videos: Videos) -> Batches:
    """Goes beyond what torchcodec's docs advise."""
    keep_freed_memory()
    return torchcodec(videos)


def decord(videos: Videos, workers: Workers = "threads") -> Batches:
    from decord import VideoReader

    keep_freed_memory()
    height, width = videos.resized
    threads = CORES if workers == "ffmpeg" else 1

    def read(clip: Clip) -> torch.Tensor:
        # Its own resize is bicubic, but quicker than torchvision's after a conversion at full size.
        frames = VideoReader(clip.path, width=width, height=height, num_threads=threads).get_batch(clip.indices)
        return shrink(torch.from_dlpack(frames.to_dlpack()).permute(0, 3, 1, 2))

    return in_parallel(videos, read, workers)


def dali(videos: Videos, pipelines: int | str = CORES) -> Batches:
    """A reader decodes on one thread, so it takes a pipeline for each core to fill them."""
    from nvidia.dali import fn, pipeline_def, types

    keep_freed_memory()
    shards = int(pipelines)

    def graph(shard: int) -> tuple[object, ...]:
        frames, file, start = fn.experimental.readers.video(
            device="cpu",
            filenames=videos.paths,
            labels=list(range(len(videos.paths))),
            enable_frame_num=True,
            sequence_length=FRAMES,
            stride=STRIDE,
            step=STEP,
            random_shuffle=True,
            initial_fill=len(videos.clips()) // shards,
            shard_id=shard,
            num_shards=shards,
            seed=shard,
        )
        if videos.height != SHORT:
            frames = fn.resize(frames, size=videos.resized, interp_type=types.INTERP_LINEAR, antialias=True)
        normal = {"mean": MEAN_LEVELS, "std": STD_LEVELS}
        return fn.crop_mirror_normalize(frames, crop=(CROP, CROP), output_layout="CFHW", **normal), file, start

    define = pipeline_def(batch_size=BATCH, num_threads=max(1, CORES // shards), device_id=None, exec_dynamic=True)
    graphs = [define(graph)(shard) for shard in range(shards)]
    with ThreadPoolExecutor(shards) as pool:
        list(pool.map(lambda pipeline: pipeline.build(), graphs))  # each scans every file
    for pipeline in itertools.cycle(graphs):
        clips, file, start = pipeline.run()
        yield torch.from_dlpack(clips.as_tensor()), Clip(videos.paths[file.at(0).item()], start.at(0).item())


def config_of(videos: Videos, folder: str) -> str:
    train = {
        "files": f"{videos.folder.absolute()}/*/*.mp4",
        "clip": {"frames": FRAMES, "stride": STRIDE},
        "batch_size": BATCH,
        "shuffle": True,
        "pipeline": "imagenet",
        "cache": f"{folder}/cache",
    }
    config = Path(folder, "config.yaml")
    config.write_text(json.dumps({"device": "cpu", "datasets": {"train": train}}))
    return str(config)


def passes(videos: Videos, batches: Iterable[Any]) -> Batches:
    while True:
        for batch in batches:
            sample = batch.samples[0]
            yield batch.image, Clip(str(videos.folder / sample.path), int(sample.indices[0]))


def streamd(videos: Videos, binary: str = "bin/streamd") -> Batches:
    from streamd_client.torch import Dataset

    with (
        tempfile.TemporaryDirectory() as folder,
        Dataset("train", config=config_of(videos, folder), binary=binary) as data,
    ):
        yield from passes(videos, data)


def streamd_samples(videos: Videos, binary: str = "bin/streamd", processes: int | str = CORES) -> Batches:
    from streamd_client.torch import Samples

    with (
        tempfile.TemporaryDirectory() as folder,
        Samples("train", config=config_of(videos, folder), binary=binary) as data,
    ):
        sampler = WeightedRandomSampler([1.0] * len(data), len(data))
        yield from passes(videos, DataLoader(data, BATCH, sampler=sampler, num_workers=int(processes)))


LOADERS: dict[str, Callable[..., Batches]] = {
    "streamd": streamd,
    "streamd_samples": streamd_samples,
    "torchcodec": torchcodec,
    "torchcodec_mallopt": torchcodec_mallopt,
    "decord": decord,
    "dali": dali,
}
