"""usage: like_ffmpeg.py STREAMD frames VIDEO...
       like_ffmpeg.py STREAMD classes WEIGHTS VIDEO...

Holds `like: ffmpeg` to torchcodec's frames, or to what resnet18 makes of them after torchvision's preprocessing.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torchcodec.decoders import VideoDecoder
from torchvision.models import ResNet18_Weights, resnet18

LIKE = {"yuv_to_rgb": {"like": "ffmpeg"}}
DTYPES = {"U8": torch.uint8, "F32": torch.float32, "I64": torch.int64}
FRAMES_EACH = 250  # of a video, for the classifier
NEAR_TIE = 0.1  # between the two best logits of torchvision's tensor
LEAST_AGREEMENT = 0.995


def load(path: Path) -> tuple[dict[str, torch.Tensor], dict[str, str]]:
    data = bytearray(path.read_bytes())
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    metadata = header.pop("__metadata__", {})
    tensors = {}
    for name, entry in header.items():
        first, end = entry["data_offsets"]
        values = torch.frombuffer(data[start + first : start + end], dtype=DTYPES[entry["dtype"]])
        tensors[name] = values.reshape(entry["shape"])
    return tensors, metadata


def export(streamd: str, streams: dict[str, Any], out: str) -> None:
    config = Path(out, "config.json")
    config.write_text(json.dumps({"streams": streams}))
    subprocess.run([streamd, "--log-level=error", "export", config, "--out", out], check=True)


def images(folder: Path) -> Iterator[tuple[int, torch.Tensor]]:
    for path in sorted(folder.iterdir()):
        tensors, metadata = load(path)
        yield json.loads(metadata["streamd"])["samples"][0]["index"], tensors["image"][0]


def compare_frames(streamd: str, *videos: str) -> None:
    differing = 0
    with tempfile.TemporaryDirectory() as out:
        streams = {f"s{i}": {"source": str(Path(v).resolve()), "pipeline": [LIKE]} for i, v in enumerate(videos)}
        export(streamd, streams, out)
        for name, video in zip(streams, videos, strict=True):
            decoder = VideoDecoder(video, dimension_order="NHWC")
            counts = [int((image != decoder[index]).sum()) for index, image in images(Path(out, name))]
            assert len(counts) == len(decoder), video
            if any(counts):
                print(f"{Path(video).name}: {sum(counts)} bytes differ")
            differing += sum(counts)
    print(f"{differing} bytes differ in {len(videos)} videos")
    assert differing == 0


def compare_classes(streamd: str, weights: str, *videos: str) -> None:
    model = resnet18().eval()
    model.load_state_dict(load(Path(weights))[0])
    preprocess = ResNet18_Weights.IMAGENET1K_V1.transforms()
    outputs = {"like": [LIKE, "imagenet"], "exact": ["imagenet"]}
    same, clear = [], []
    for video in videos:
        decoder = VideoDecoder(video)
        fps = round(FRAMES_EACH / decoder.metadata.duration_seconds, 3)
        with tempfile.TemporaryDirectory() as out, torch.inference_mode():
            export(streamd, {"s": {"source": str(Path(video).resolve()), "fps": fps, "outputs": outputs}}, out)
            for (index, like), (_, exact) in zip(*(images(Path(out, "s", name)) for name in outputs), strict=True):
                best = model(torch.stack([preprocess(decoder[index]), like, exact])).topk(2)
                same.append(best.indices[1:, 0] == best.indices[0, 0])
                clear.append(best.values[0, 0] - best.values[0, 1] >= NEAR_TIE)
    of_all = torch.stack(same)
    of_clear = of_all[torch.stack(clear)]
    for i, name in enumerate(outputs):
        print(f"{name}: the same class on {of_clear[:, i].sum()} of {len(of_clear)} clear frames,", end=" ")
        print(f"and on {of_all[:, i].sum()} of all {len(of_all)}")
    assert of_clear[:, 0].sum() >= LEAST_AGREEMENT * len(of_clear)


if __name__ == "__main__":
    torch.set_num_threads(1)  # more would spin for each other on a busy machine
    {"frames": compare_frames, "classes": compare_classes}[sys.argv[2]](sys.argv[1], *sys.argv[3:])
