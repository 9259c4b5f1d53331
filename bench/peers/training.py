"""Times one of the field's recipes in a PyTorch loop, with streamd or torchcodec, and prints the result as JSON.

It reads FOLDER/*/*.mp4, as replay.py does. streamd's first sample is checked against torchcodec's.
"""

import argparse
import itertools
import json
import random
import tempfile
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from replay import FLOATS_PER_PAGE, TOLERANCE, WARM_UP_SECONDS, probe
from replay_loaders import BATCH, CORES, CROP, FRAMES, MEAN, SHORT, STD, STRIDE, Videos, keep_freed_memory, normalize
from torchcodec.decoders import VideoDecoder
from torchvision.transforms.v2 import functional as tv

VIEWS, SEGMENTS = 10, 8
CACHED_VIDEOS = 8  # which keeps the filling short
SPAN = (FRAMES - 1) * STRIDE + 1
RESIZE = {"resize": {"short_side": SHORT, "antialias": True}}
FLOATS = [
    {"to_dtype": {"dtype": "float32", "scale": True}},
    {"normalize": {"mean": MEAN, "std": STD}},
    {"layout": "nchw"},
]

Batches = Generator[torch.Tensor, None, None]
# A video and the frames of each of its clips.
Job = tuple[str, list[list[int]]]


def middle(frames: torch.Tensor) -> list[torch.Tensor]:
    return [tv.center_crop(frames, [CROP])]


def three(frames: torch.Tensor) -> list[torch.Tensor]:
    spare = frames.shape[-1] - SHORT
    return [frames[..., left : left + SHORT] for left in (0, spare // 2, spare)]


def anywhere(frames: torch.Tensor) -> list[torch.Tensor]:
    top, left = (random.randint(0, side - CROP) for side in frames.shape[-2:])
    crop = tv.crop(frames, top, left, CROP, CROP)
    return [tv.horizontal_flip(crop) if random.random() < 0.5 else crop]


def even_clips(frames: int) -> list[list[int]]:
    starts = [view * (frames - SPAN) // (VIEWS - 1) for view in range(VIEWS)]
    return [list(range(start, start + SPAN, STRIDE)) for start in starts]


def segments(frames: int) -> list[list[int]]:
    return [[int((k + random.random()) * frames / SEGMENTS) for k in range(SEGMENTS)]]


def random_clip(frames: int) -> list[list[int]]:
    start = random.randint(0, frames - SPAN)
    return [list(range(start, start + SPAN, STRIDE))]


@dataclass
class Recipe:
    """The same work as a dataset's keys, and as the functions that torchcodec's user writes."""

    keys: dict[str, Any]
    choose: Callable[[int], list[list[int]]]
    crops: Callable[[torch.Tensor], list[torch.Tensor]]
    videos_in_batch: int = BATCH
    is_cached: bool = False


CLIP = {"frames": FRAMES, "stride": STRIDE}
SHUFFLED = {"batch_size": BATCH, "shuffle": True}
THREE_CROP = {"three_crop": {"width": SHORT, "height": SHORT}}
AUGMENT = [RESIZE, {"random_crop": {"width": CROP, "height": CROP}}, "random_flip", *FLOATS]
RECIPES = {
    "views": Recipe(
        {"clip": CLIP, "per_video": VIEWS, "batch_size": 2, "pipeline": [RESIZE, THREE_CROP, *FLOATS]},
        even_clips,
        three,
        videos_in_batch=1,
    ),
    "segments": Recipe(
        SHUFFLED | {"clip": {"frames": SEGMENTS, "spread": "segments"}, "pipeline": "imagenet"}, segments, middle
    ),
    "cached": Recipe(
        SHUFFLED | {"clip": CLIP, "per_video": 16, "pipeline": "imagenet"}, random_clip, middle, is_cached=True
    ),
    "cached_random": Recipe(
        SHUFFLED | {"clip": CLIP, "per_video": 16, "pipeline": AUGMENT}, random_clip, anywhere, is_cached=True
    ),
}


def read(recipe: Recipe, job: Job) -> list[torch.Tensor]:
    """Decodes and resizes each frame once, in one call for the video, and returns a uint8 clip for each row."""
    path, clips = job
    wanted = sorted({index for clip in clips for index in clip})
    decoder = VideoDecoder(path, seek_mode="approximate", num_ffmpeg_threads=1)
    most = 4 * FRAMES  # more at once would be slower at 1080p, for the memory that they take
    parts = [decoder.get_frames_at(wanted[at : at + most]).data for at in range(0, len(wanted), most)]
    small = [tv.resize(part, [SHORT], antialias=True) for part in parts]
    frames = small[0] if len(small) == 1 else torch.cat(small)
    picked = (frames if clip == wanted else frames[[wanted.index(index) for index in clip]] for clip in clips)
    return [crop.transpose(0, 1) for clip in picked for crop in recipe.crops(clip)]


def torchcodec(recipe: Recipe, videos: Videos, _: str) -> Batches:
    def make(jobs: list[Job]) -> torch.Tensor:
        return normalize(torch.stack([row for job in jobs for row in read(recipe, job)]))

    jobs: Iterator[Job] = ((path, recipe.choose(videos.frames)) for path in itertools.cycle(videos.paths))
    with ThreadPoolExecutor(CORES, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        futures = (pool.submit(make, list(itertools.islice(jobs, recipe.videos_in_batch))) for _ in itertools.count())
        queue = deque(itertools.islice(futures, 2 * CORES))
        try:
            for future in futures:
                queue.append(future)
                yield queue.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def torchcodec_mallopt(recipe: Recipe, videos: Videos, binary: str) -> Batches:
    keep_freed_memory()
    return torchcodec(recipe, videos, binary)


def check(recipe: Recipe, path: str, indices: list[int], got: torch.Tensor) -> None:
    want = normalize(torch.stack(read(recipe, (path, [indices]))))[0]
    error = float((got - want).abs().mean()) * 255 * max(STD)
    if not error <= TOLERANCE:
        raise SystemExit(f"{path} is off by {error:.1f} levels on average")


def streamd(recipe: Recipe, videos: Videos, binary: str) -> Batches:
    from streamd_client.torch import Dataset

    with tempfile.TemporaryDirectory() as folder:
        keys = recipe.keys | {"files": videos.paths, "cache": f"{folder}/indexes"}
        if recipe.is_cached:
            keys["frame_cache"] = {"folder": f"{folder}/frames", "gib": 8}
        with Dataset("data", config={"device": "cpu", "datasets": {"data": keys}}, binary=binary) as data:
            if recipe.is_cached:
                deque(data, maxlen=0)  # the first epoch
            for number, batch in enumerate(batch for _ in itertools.count() for batch in data):
                if number == 0 and recipe.crops is not anywhere:
                    check(recipe, str(batch.samples[0].path), list(batch.samples[0].indices), batch.image[0])
                yield batch.image


def consume(batches: Batches, seconds: float, round_rows: int) -> float:
    """Returns rows a second. It ends after whole rounds of the workers, since they finish together."""
    start, rows = time.perf_counter(), 0
    while rows % round_rows or time.perf_counter() - start < seconds:
        clips = next(batches)
        clips.view(-1)[::FLOATS_PER_PAGE].sum().item()
        rows += len(clips)
    return rows / (time.perf_counter() - start)


def main() -> None:
    loaders = {loader.__name__: loader for loader in (streamd, torchcodec, torchcodec_mallopt)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loader", choices=loaders)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--recipe", choices=RECIPES, required=True)
    parser.add_argument("--binary", default="bin/streamd")
    parser.add_argument("--seconds", type=float, default=10)
    args = parser.parse_args()
    torch.set_num_threads(1)  # the workers fill the cores
    recipe, videos = RECIPES[args.recipe], probe(args.folder)
    if recipe.is_cached:
        videos.paths = videos.paths[:CACHED_VIDEOS]
    rows_of_video = len(recipe.choose(videos.frames)) * len(recipe.crops(torch.empty(1, SHORT, 2 * SHORT)))
    round_rows = CORES * recipe.videos_in_batch * rows_of_video
    with closing(loaders[args.loader](recipe, videos, args.binary)) as batches:
        rows = 0
        while rows < round_rows:  # which waits for the start
            rows += len(next(batches))
        consume(batches, WARM_UP_SECONDS, round_rows)
        print(json.dumps({"rate": consume(batches, args.seconds, round_rows)}))


if __name__ == "__main__":
    main()
