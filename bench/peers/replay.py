"""Times one data loader's shuffled imagenet clips in a PyTorch loop, checks one of them, and prints the result as JSON.

It reads FOLDER/*/*.mp4: videos of one size and length, at a constant frame rate.
"""

import argparse
import itertools
import json
import math
import subprocess
import time
from contextlib import closing
from pathlib import Path

import torch
from replay_loaders import BATCH, CORES, CROP, FRAMES, LOADERS, MEAN, STD, STRIDE, Batches, Clip, Videos
from torch.nn.functional import interpolate

WARM_UP_SECONDS = 2
FLOATS_PER_PAGE = 1024
TOLERANCE = 4  # in levels of 255: the loaders round and interpolate chroma differently


def probe(folder: Path) -> Videos:
    paths = sorted(map(str, folder.absolute().glob("*/*.mp4")))
    command = "ffprobe -v error -select_streams v -of json -show_entries stream=width,height,nb_frames,duration"
    stream = json.loads(subprocess.check_output([*command.split(), paths[0]]))["streams"][0]
    frames = int(stream["nb_frames"])
    return Videos(folder, paths, stream["width"], stream["height"], frames, frames / float(stream["duration"]))


def consume(batches: Batches, seconds: float) -> float:
    """Returns clips a second. It ends after a whole round, since workers finish their batches together."""
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        for clips, _ in itertools.islice(batches, CORES):
            if clips.shape != (BATCH, 3, FRAMES, CROP, CROP) or clips.dtype != torch.float32:
                raise SystemExit(f"a batch is {clips.dtype} {list(clips.shape)}")
            clips.view(-1)[::FLOATS_PER_PAGE].sum().item()
            count += BATCH
    return count / elapsed


def reference(videos: Videos, clip: Clip) -> torch.Tensor:
    """Returns each frame from the clip's first on, with those that it steps over, in levels of 255."""
    seek = ["ffmpeg", "-v", "error", "-ss", str(max(0, clip.start - 0.25) / videos.rate), "-i", clip.path]
    output = f"-frames:v {FRAMES * STRIDE} -fps_mode passthrough -sws_flags accurate_rnd+full_chroma_int -pix_fmt rgb24"
    data = bytearray(subprocess.check_output([*seek, *output.split(), "-f", "rawvideo", "-"]))
    frames = torch.frombuffer(data, dtype=torch.uint8).view(-1, 1, videos.height, videos.width, 3)
    size = videos.resized
    top, left = (round((side - CROP) / 2) for side in size)
    small = [interpolate(frame.permute(0, 3, 1, 2).float(), size, mode="bilinear", antialias=True) for frame in frames]
    return torch.cat(small)[..., top : top + CROP, left : left + CROP]


def check(videos: Videos, clip: Clip, values: torch.Tensor) -> None:
    got = (values.transpose(0, 1) * torch.tensor(STD).view(3, 1, 1) + torch.tensor(MEAN).view(3, 1, 1)) * 255
    want = reference(videos, clip)
    error, late = (float((got - want[first::STRIDE]).abs().mean()) for first in (0, 1))
    if math.isnan(error) or error > min(TOLERANCE, late):
        raise SystemExit(f"{clip} is off by {error:.1f} levels on average, and by {late:.1f} from the frames one later")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loader", choices=LOADERS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("options", nargs="*", metavar="NAME=VALUE", help="overrides the loader's tuning")
    parser.add_argument("--seconds", type=float, default=10)
    args = parser.parse_args()
    torch.set_num_threads(1)  # the workers fill the cores
    videos = probe(args.folder)
    with closing(LOADERS[args.loader](videos, **dict(option.split("=") for option in args.options))) as batches:
        clips, name = next(batches)
        first = clips[0].clone()
        del clips
        # The loop is far quicker than any loader, so this empties the queues. Nothing waits between it and the timing.
        consume(batches, WARM_UP_SECONDS)
        rate = consume(batches, args.seconds)
    check(videos, name, first)
    print(json.dumps({"rate": rate}))


if __name__ == "__main__":
    main()
