"""usage: recipes.py STREAMD VIDEO...

Holds each list in docs/recipes.md to the library that it reproduces, and the imagenet preset to a classifier.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import av
import cv2
import numpy as np
import timm
import torch
import transformers
import yaml
from PIL import Image
from safetensors.numpy import load_file
from torchvision import transforms
from torchvision.models import ResNet18_Weights, ResNet50_Weights
from ultralytics.data.augment import LetterBox

PAGE = Path(__file__).parents[2] / "docs/recipes.md"
CLASSIFIER = "hf_hub:timm/resnet18.a1_in1k"
NEAR_TIE = 0.1  # between the two best logits of torchvision's tensor
CLIP_MEAN, CLIP_STD = transformers.image_utils.OPENAI_CLIP_MEAN, transformers.image_utils.OPENAI_CLIP_STD


def ultralytics(**options):
    return lambda rgb: LetterBox(640, **options)(image=rgb).transpose(2, 0, 1) / np.float32(255)


def on_pillow(transform):
    return lambda rgb: transform(Image.fromarray(rgb)).numpy()


def hugging_face(processor):
    return lambda rgb: processor(Image.fromarray(rgb), return_tensors="pt")["pixel_values"][0].numpy()


def blob(*args, **options):
    return lambda rgb: cv2.dnn.blobFromImage(rgb[..., ::-1].copy(), *args, **options)[0]


def libraries(model):
    pretrained = transformers.AutoImageProcessor.from_pretrained
    openai = [transforms.Resize(224, Image.BICUBIC), transforms.CenterCrop(224), transforms.ToTensor()]
    return {
        "ultralytics_square": ultralytics(),
        "ultralytics_predict": ultralytics(auto=True, stride=32),
        "torchvision_v1": on_pillow(ResNet18_Weights.IMAGENET1K_V1.transforms()),
        "torchvision_v2": on_pillow(ResNet50_Weights.IMAGENET1K_V2.transforms()),
        "timm_resnet18": on_pillow(timm.data.create_transform(**timm.data.resolve_model_data_config(model))),
        "vit": hugging_face(pretrained("google/vit-base-patch16-224")),
        "dinov2": hugging_face(pretrained("facebook/dinov2-small")),
        "clip": hugging_face(transformers.CLIPImageProcessor()),
        "openai_clip": on_pillow(transforms.Compose([*openai, transforms.Normalize(CLIP_MEAN, CLIP_STD)])),
        "blob_scaled": blob(1 / 255, (416, 416), swapRB=True),
        "blob_mean": blob(1, (300, 300), (104, 177, 123)),
    }


def accurately(video):
    """Yields the frames as swscale converts them when told to round properly, which by default it does not."""
    with av.open(video) as container:
        graph = av.filter.Graph()
        scale = graph.add("scale", "flags=neighbor+accurate_rnd+full_chroma_int")
        source, sink = graph.add_buffer(template=container.streams.video[0]), graph.add("buffersink")
        graph.link_nodes(source, scale, graph.add("format", "rgb24"), sink).configure()
        for frame in container.decode(video=0):
            graph.push(frame)
            yield graph.pull().to_ndarray(), frame.to_ndarray(format="rgb24")


def exported(streamd, video, pipelines, fps=None):
    """Yields each frame's accurate and default pictures from PyAV, and its tensor from each pipeline."""
    with tempfile.TemporaryDirectory() as out:
        stream = {"source": str(Path(video).resolve()), "fps": fps, "outputs": pipelines}
        config = Path(out, "config.json")
        config.write_text(json.dumps({"streams": {"s": stream}}))
        subprocess.run([streamd, "--log-level=warn", "export", config, "--out", out], check=True)
        decoded = enumerate(accurately(video))
        for path in sorted(Path(out, "s", next(iter(pipelines))).iterdir()):
            wanted = int(re.search(rb'index\\":(\d+)', path.read_bytes())[1])
            tensors = {name: load_file(Path(out, "s", name, path.name))["image"][0] for name in pipelines}
            yield next(pictures for index, pictures in decoded if index == wanted), tensors


def one_level(library):
    """Returns what one level of 255 comes to in each channel of the library's tensor."""
    black, white = (library(np.full((64, 64, 3), level, np.uint8)) for level in (0, 255))
    return (white - black).max(axis=(1, 2), keepdims=True) / 255


def compare_recipes(streamd, videos, peers):
    recipes = {"openai_clip": ["openai_clip"]}
    for block in re.findall(r"```yaml\n(.*?)```", PAGE.read_text(), re.DOTALL):
        recipes |= yaml.safe_load(block)
    assert recipes.keys() == peers.keys()
    levels = {name: one_level(library) for name, library in peers.items()}
    errors = {name: [] for name in peers}
    for video in videos:
        for pictures, ours in exported(streamd, video, recipes, fps=1):
            for name, library in peers.items():
                accurate, default = (np.abs(ours[name] - library(rgb)) / levels[name] for rgb in pictures)
                errors[name].append([accurate.mean(), accurate.max(), default.mean(), default.max()])
    for name, rows in errors.items():
        mean, worst = np.mean(rows, 0), np.max(rows, 0)
        print(f"| `{name}` | {mean[0]:.2f} | {worst[1]:.0f} | {mean[2]:.2f} | {worst[3]:.0f} |")
    print(len(rows), "frames")
    assert all(np.mean(rows, 0)[0] < 0.25 for rows in errors.values())


def compare_classes(streamd, videos, model, torchvision):
    same, clear = [], []
    for video in videos:
        for pictures, ours in exported(streamd, video, {"imagenet": ["imagenet"]}):
            with torch.inference_mode():
                best = model(torch.from_numpy(np.stack([ours["imagenet"], *map(torchvision, pictures)]))).topk(2)
            same.append(best.indices[1:, 0] == best.indices[0, 0])
            clear.append(best.values[1:, 0] - best.values[1:, 1] >= NEAR_TIE)
    same, clear = torch.stack(same), torch.stack(clear)
    agreed, counted = (same & clear).sum(0), clear.sum(0)
    for i, conversion in enumerate(["accurate", "default"]):
        print(f"{conversion}: the same class on {agreed[i]} of {counted[i]} clear frames,", end=" ")
        print(f"and on {same[:, i].sum()} of all {len(same)}")
    assert agreed[0] >= 0.99 * counted[0]


def main(streamd, *videos):
    model = timm.create_model(CLASSIFIER, pretrained=True).eval()
    peers = libraries(model)
    compare_recipes(streamd, videos, peers)
    compare_classes(streamd, videos, model, peers["torchvision_v1"])


if __name__ == "__main__":
    main(*sys.argv[1:])
