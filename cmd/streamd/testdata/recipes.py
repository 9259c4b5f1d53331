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

PAGE = Path(__file__).parents[3] / "docs/recipes.md"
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


def exported(streamd, video, pipelines, fps=None):
    """Yields each exported frame's index, its picture as PyAV decodes it, and its tensor from each pipeline."""
    with tempfile.TemporaryDirectory() as out, av.open(video) as container:
        stream = {"source": str(Path(video).resolve()), "fps": fps, "outputs": pipelines}
        Path(out, "config.json").write_text(json.dumps({"streams": {"s": stream}}))
        subprocess.run(
            [streamd, "--log-level=warn", "export", f"{out}/config.json", "--out", out], check=True
        )
        decoded = enumerate(container.decode(video=0))
        for path in sorted(Path(out, "s", next(iter(pipelines))).iterdir()):
            wanted = int(re.search(rb'index\\":(\d+)', path.read_bytes())[1])
            picture = next(frame for index, frame in decoded if index == wanted).to_ndarray(format="rgb24")
            yield (
                picture,
                {name: load_file(Path(out, "s", name, path.name))["image"][0] for name in pipelines},
            )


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
        for decoded, ours in exported(streamd, video, recipes | {"rgb": ["yuv_to_rgb"]}, fps=1):
            for name, library in peers.items():
                same, own = (
                    np.abs(ours[name] - library(rgb)) / levels[name] for rgb in (ours["rgb"], decoded)
                )
                errors[name].append([same.mean(), same.max(), own.mean(), own.max()])
    for name, rows in errors.items():
        (mean, _, own_mean, _), (_, worst, _, own_worst) = np.mean(rows, 0), np.max(rows, 0)
        print(f"| `{name}` | {mean:.2f} | {worst:.0f} | {own_mean:.2f} | {own_worst:.0f} |")
    print(len(rows), "frames")
    assert all(np.mean(rows, 0)[0] < 0.25 for rows in errors.values())


def compare_classes(streamd, videos, model, torchvision):
    same, clear = [], []
    for video in videos:
        for decoded, ours in exported(streamd, video, {"imagenet": ["imagenet"]}):
            with torch.inference_mode():
                best = model(torch.from_numpy(np.stack([torchvision(decoded), ours["imagenet"]]))).topk(2)
            same.append(bool(best.indices[0, 0] == best.indices[1, 0]))
            clear.append(bool(best.values[0, 0] - best.values[0, 1] >= NEAR_TIE))
    agreed = np.array(same)[clear]
    print(
        f"the same class on {agreed.sum()} of {len(agreed)} clear frames, and {sum(same)} of all {len(same)}"
    )
    assert agreed.mean() >= 0.99


def main(streamd, *videos):
    model = timm.create_model(CLASSIFIER, pretrained=True).eval()
    peers = libraries(model)
    compare_recipes(streamd, videos, peers)
    compare_classes(streamd, videos, model, peers["torchvision_v1"])


main(*sys.argv[1:])
