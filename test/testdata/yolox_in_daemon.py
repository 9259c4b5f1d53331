"""yolox_in_daemon.py ONNX FOLDER: holds the exported boxes against ONNX Runtime and NumPy on the exported tensors."""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from safetensors import safe_open
from safetensors.numpy import load_file

SIDE, SCORE, IOU = 416, 0.25, 0.45
CELLS = np.array([(x, y, step) for step in (8, 16, 32) for y in range(SIDE // step) for x in range(SIDE // step)])


def overlap(a: np.ndarray, b: np.ndarray) -> float:
    shared = np.clip(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0, None).prod()
    return float(shared / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared))


def detect(reply: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    centres = (reply[:, :2] + CELLS[:, :2]) * CELLS[:, 2:]
    sizes = np.exp(reply[:, 2:4]) * CELLS[:, 2:]
    boxes = np.hstack([centres - sizes / 2, centres + sizes / 2])
    products = reply[:, 4:5] * reply[:, 5:]
    scores, classes = products.max(1), products.argmax(1)
    kept: list[int] = []
    for i in np.argsort(-scores, kind="stable")[: (scores > SCORE).sum()]:
        if all(classes[k] != classes[i] or overlap(boxes[k], boxes[i]) <= IOU for k in kept):
            kept.append(i)
    return boxes[kept], scores[kept], classes[kept]


def main(model: str, folder: Path) -> None:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    paths = sorted((folder / "tensors").iterdir())
    count, worst = 0, 0.0
    for path in paths:
        sample = json.loads(safe_open(path, "numpy").metadata()["streamd"])["samples"][0]
        boxes, scores, classes = detect(session.run(None, {"images": load_file(path)["image"]})[0][0])
        scale_x, _, left, _, scale_y, top = sample["to_source"]
        boxes = boxes * ([scale_x, scale_y] * 2) + [left, top] * 2
        boxes = boxes.clip(0, [sample["width"], sample["height"]] * 2)
        ours = load_file(folder / "boxes" / path.name)
        np.testing.assert_array_equal(ours["classes"], classes)
        np.testing.assert_allclose(ours["scores"], scores, atol=1e-4)
        np.testing.assert_allclose(ours["boxes"], boxes, atol=0.1, rtol=0)
        count += len(boxes)
        worst = max(worst, np.abs(ours["boxes"] - boxes).max(initial=0))
    assert count > 0, "the clip has nothing that the model knows"
    print(f"the same {count} boxes in {len(paths)} frames, within {worst:.5f} pixel")


main(sys.argv[1], Path(sys.argv[2]))
