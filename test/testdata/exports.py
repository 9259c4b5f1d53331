"""Ultralytics' own exports of small untrained models, beside its own predictions.

exports.py build FOLDER      writes NAME.onnx for each kind of export, and NAME.png to show it
exports.py compare FOLDER    compares what streamd has exported to NAME/default with what predict finds
"""

import importlib.util
import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import streamd_client as streamd
import torch
import ultralytics
from ultralytics.models.rtdetr import RTDETRPredictor

CLASSES = {0: "cat", 1: "Fußgänger", 2: "it's"}
END_TO_END = {"end2end": True, "reg_max": 1}
SEGMENT, POSE, QUERIES = ["nc", 32, 32], ["nc", "kpt_shape"], ["nc", 32, 40, 4, 2, 1, 32]


@dataclass
class Kind:
    head: str
    arguments: list[Any] = field(default_factory=lambda: ["nc"])
    model: dict[str, Any] = field(default_factory=dict)
    export: dict[str, Any] = field(default_factory=dict)


KINDS = {
    "detect": Kind("Detect"),
    "wide": Kind("Detect", export={"imgsz": [96, 128]}),
    "dynamic": Kind("Detect", export={"dynamic": True}),
    "batch": Kind("Detect", export={"batch": 2}),
    "half": Kind("Detect", export={"half": True}),
    "gray": Kind("Detect", model={"channels": 1}),
    "segment": Kind("Segment", SEGMENT),
    "pose": Kind("Pose", POSE, {"kpt_shape": [5, 3]}),
    "pose_xy": Kind("Pose", POSE, {"kpt_shape": [6, 2]}),
    "obb": Kind("OBB", ["nc", 1]),
    "classify": Kind("Classify"),
    "classify_wide": Kind("Classify", export={"imgsz": [96, 128]}),
    "rtdetr": Kind("RTDETRDecoder", QUERIES),
    "rtdetr_2": Kind("RTDETRDecoder", QUERIES, {"nc": 2}),  # six values a query, as an end-to-end head has
    "v10": Kind("v10Detect"),
    "yolo26": Kind("Detect", model=END_TO_END),
    "yolo26_segment": Kind("Segment26", SEGMENT, END_TO_END),
    "yolo26_pose": Kind("Pose26", POSE, END_TO_END | {"kpt_shape": [17, 3]}),
    "yolo26_obb": Kind("OBB26", ["nc", 1], END_TO_END),
    "nms": Kind("Detect", export={"nms": True, "dynamic": True}),
    "nms_segment": Kind("Segment", SEGMENT, export={"nms": True}),
    "nms_pose_xy": Kind("Pose", POSE, {"kpt_shape": [6, 2]}, {"nms": True}),
}
if importlib.util.find_spec("onnxslim"):  # without it, this export does not load
    KINDS["nms_obb"] = Kind("OBB", ["nc", 1], export={"nms": True})


def picture(channels: int) -> np.ndarray:
    """Its pixels come in blocks of four, so every library halves it to the same values, and the same boxes win."""
    coarse = np.random.default_rng(0).integers(0, 256, (16, 32, channels), np.uint8)
    return np.atleast_3d(cv2.resize(coarse, (128, 64))).repeat(2, 0).repeat(2, 1)


def enliven(model: torch.nn.Module, frame: np.ndarray) -> None:
    """Makes random weights respond to the picture, and find some things in it."""
    padded = np.pad(frame[::2, ::2, ::-1], [(32, 32), (0, 0), (0, 0)], mode="reflect")
    model.eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.train()
            layer.momentum = 1
    model(torch.tensor(padded.transpose(2, 0, 1)[None] / np.float32(255)))
    model.eval()
    head = model.model[-1]
    for level in [*getattr(head, "cv3", []), *getattr(head, "one2one_cv3", [])]:
        level[-1].weight *= 4
        level[-1].bias[:] = -2.5
    for layer in getattr(head, "dec_score_head", []):
        layer.bias[:] = -1
    if hasattr(head, "linear"):
        head.linear.weight *= 100
    if hasattr(head, "proto"):  # so that the prototypes have both signs
        head.proto.cv3.act = torch.nn.Identity()


@torch.no_grad()
def build(folder: Path) -> None:
    for name, kind in KINDS.items():
        torch.manual_seed(0)
        head = [-1 if kind.head == "Classify" else [2, 3, 4], 1, kind.head, kind.arguments]
        config = {"nc": 3, "scales": {"n": [1, 1, 64]}, "backbone": [[-1, 1, "Conv", [16, 3, 2]]] * 5, "head": [head]}
        path = folder / f"{name}.yaml"
        path.write_text(json.dumps(config | kind.model))
        yolo = (ultralytics.RTDETR if kind.head == "RTDETRDecoder" else ultralytics.YOLO)(path)
        if "channels" in kind.model:  # YOLO() always builds for three
            yolo.model = ultralytics.nn.tasks.DetectionModel(path, ch=kind.model["channels"])
            yolo.model.args, yolo.model.task = ultralytics.utils.DEFAULT_CFG_DICT, "detect"
        yolo.model.names = {number: CLASSES[number] for number in range(yolo.model.yaml["nc"])}
        frame = picture(kind.model.get("channels", 3))
        cv2.imwrite(str(folder / f"{name}.png"), frame)
        enliven(yolo.model, frame)
        written = yolo.export(**{"format": "onnx", "imgsz": 128, "simplify": False} | kind.export)
        Path(written).rename(folder / f"{name}.onnx")


def predict(folder: Path, name: str) -> Any:
    kind = KINDS[name]
    # YOLO() would letterbox for RT-DETR, and RTDETR() opens no export.
    predictor = RTDETRPredictor if kind.head == "RTDETRDecoder" else None
    frames = [picture(kind.model.get("channels", 3))] * kind.export.get("batch", 1)
    task = {"Seg": "segment", "Pos": "pose", "OBB": "obb", "Cla": "classify"}.get(kind.head[:3], "detect")
    model = ultralytics.YOLO(folder / f"{name}.onnx", task)
    return model.predict(frames, predictor=predictor, imgsz=kind.export.get("imgsz", 128), retina_masks=True)[0]


def compare_classes(found: streamd.Message, want: Any) -> str:
    assert found.tensors["classes"][0].tolist() == want.probs.top5
    apart = np.abs(found.tensors["scores"][0] - want.probs.top5conf.numpy()).max()
    assert apart < 0.005, apart
    return f"the same classes, with scores within {apart:.5f}"


def compare_boxes(found: streamd.Message, want: Any) -> str:
    theirs = want.boxes if want.obb is None else want.obb
    kept = np.arange(len(found.scores))
    if want.masks is not None:  # they drop a box whose mask is empty
        kept = kept[found.masks.any((1, 2))]
    assert len(kept) == len(theirs) > 5, (len(kept), len(theirs))
    boxes = np.clip(theirs.xyxy.numpy(), 0, [256, 128] * 2)
    rows = np.column_stack([found.boxes, 100 * found.scores, found.classes])[kept]
    wanted = np.column_stack([boxes, 100 * theirs.conf, theirs.cls])
    twins = np.abs(rows[None] - wanted[:, None]).max(2).argmin(1)  # near ties come in any order
    assert len(set(twins)) == len(twins)
    apart, kept = np.abs(rows[twins] - wanted).max(), kept[twins]
    assert [found.names[i] for i in kept] == [CLASSES[int(number)] for number in theirs.cls]
    if want.obb is not None:
        apart = max(apart, np.abs(found.corners[kept] - theirs.xyxyxyxy.numpy()).max())
    if want.keypoints is not None:
        points = want.keypoints.data.numpy()
        apart = max(apart, np.abs(found.keypoints[kept, :, : points.shape[2]] - points).max())
    if want.masks is not None:
        ours, masks = found.masks[kept], want.masks.data.numpy() > 0
        overlap = (ours & masks).sum() / (ours | masks).sum()
        assert overlap > 0.95, overlap
    assert apart < 0.1, apart
    return f"the same {len(kept)} boxes, within {apart:.4f} pixels"


def compare(folder: Path) -> None:
    for name in KINDS:
        print(name, end=": ", flush=True)
        found, want = streamd.load(folder / name / "default/00000000.safetensors"), predict(folder, name)
        print((compare_boxes if want.probs is None else compare_classes)(found, want))


{"build": build, "compare": compare}[sys.argv[1]](Path(sys.argv[2]))
