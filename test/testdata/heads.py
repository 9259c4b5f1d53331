"""Untrained models with each kind of head, beside their makers' own post-processing.

heads.py build VIDEO FOLDER        writes NAME.onnx for each
heads.py compare FOLDER            compares the exports NAME/found with what the makers make of NAME/raw
"""

import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np
import streamd_client as streamd
import torch
import transformers
import ultralytics
from ultralytics.models import rtdetr, yolo

WIDTH, HEIGHT = 512, 384
# With 50 masks or more, Ultralytics rounds the edges of their boxes in another way.
MOST_MASKS = 49
YOLOS = {
    "yolov8": "yolov8n.yaml",
    "yolov8_pose": "yolov8n-pose.yaml",
    "yolov8_seg": "yolov8n-seg.yaml",
    "yolov8_obb": "yolov8n-obb.yaml",
}


def calibrate(model: torch.nn.Module, image: torch.Tensor) -> None:
    """Takes each batch norm's statistics from pictures. Without that, random weights leave no trace of them."""
    model.eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.train()
            layer.momentum = 1
    model(image)
    model.eval()


class Queries(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        backbone = transformers.RTDetrResNetConfig(
            embedding_size=16, hidden_sizes=[16, 32, 64, 64], depths=[1] * 4, out_indices=[2, 3, 4]
        )
        config = transformers.RTDetrConfig(
            backbone_config=backbone,
            encoder_in_channels=[32, 64, 64],
            decoder_layers=1,
            num_labels=80,
            freeze_backbone_batch_norms=False,
        )
        self.model = transformers.RTDetrForObjectDetection(config)

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        outputs = self.model(image)
        return outputs.logits, outputs.pred_boxes


def tested_frames(video: str) -> torch.Tensor:
    """On frames that they were not calibrated with, the models' scores tie at 1, and ties have no defined order."""
    capture = cv2.VideoCapture(video, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    second = round(capture.get(cv2.CAP_PROP_FPS))
    frames = [capture.read()[1] for _ in range(2 * second + 1)][::second]
    boxed = np.stack([ultralytics.data.augment.LetterBox((HEIGHT, WIDTH))(image=frame) for frame in frames])
    return torch.tensor(boxed[..., ::-1].transpose(0, 3, 1, 2) / np.float32(255)).contiguous()


@torch.no_grad()
def build(video: str, folder: str) -> None:
    image = tested_frames(video)

    def write(model: torch.nn.Module, name: str, outputs: list[str]) -> None:
        path = f"{folder}/{name}.onnx"
        torch.onnx.export(model, image[:1], path, output_names=outputs, opset_version=17, dynamo=False)

    torch.manual_seed(0)
    for name, config in YOLOS.items():
        model = ultralytics.YOLO(config).model
        head = model.model[-1]
        head.export, head.format = True, "onnx"
        calibrate(model, image)
        for level in head.cv3:  # so that some hundreds of candidates pass, in three classes
            level[-1].weight *= 2
            level[-1].bias[:] = -9
            level[-1].bias[:3] = -2
        if name == "yolov8_obb":  # so that the angles take their whole range
            for level in head.cv4:
                level[-1].weight *= 4
        if name == "yolov8_seg":  # so that the prototypes have both signs
            head.proto.cv3.act = torch.nn.Identity()
        write(model, name, ["output0", "output1"] if name == "yolov8_seg" else ["output0"])

    model = ultralytics.nn.tasks.RTDETRDetectionModel("yolov8n-rtdetr.yaml", verbose=False)
    model.model[-1].export = True
    calibrate(model, image)
    model.model[-1].dec_score_head[-1].bias[:] = -2.4
    write(model, "rtdetr", ["output0"])

    queries = Queries()
    calibrate(queries, image)
    queries.model.model.decoder.class_embed[-1].bias[:] = -3.5
    write(queries, "rtdetr_logits", ["logits", "pred_boxes"])


def predict(kind: Any, outputs: Any, found: streamd.Message, classes: int, **settings: Any) -> Any:
    predictor = kind(overrides={"conf": 0.25, **settings})
    predictor.model = SimpleNamespace(names=dict.fromkeys(range(classes), ""), kpt_shape=(17, 3))
    predictor.batch = [[""]]
    frame = np.zeros((found.samples[0].height, found.samples[0].width, 3), np.uint8)
    return predictor.postprocess(outputs, torch.zeros(1, 3, HEIGHT, WIDTH), [frame])[0]


def distance(found: streamd.Message, boxes: torch.Tensor, scores: torch.Tensor, classes: torch.Tensor) -> float:
    assert len(found.scores) == len(scores) > 5, (len(found.scores), len(scores))
    assert np.allclose(found.scores, scores, atol=1e-6)
    assert found.classes.tolist() == classes.tolist()
    frame = found.samples[0]
    return float(np.abs(found.boxes - np.clip(boxes.numpy(), 0, [frame.width, frame.height] * 2)).max())


def boxes_apart(found: streamd.Message, want: Any) -> float:
    return distance(found, want.xyxy, want.conf, want.cls)


Raw = dict[str, torch.Tensor]


def passing(raw: Raw, classes: int) -> int:
    return int((raw["output0"][0, 4 : 4 + classes].amax(0) > 0.25).sum())


def pose(found: streamd.Message, raw: Raw) -> float:
    assert passing(raw, 1) > len(found.scores)
    want = predict(yolo.pose.PosePredictor, raw["output0"], found, 1)
    return max(boxes_apart(found, want.boxes), np.abs(found.keypoints - want.keypoints.data.numpy()).max())


def segments(found: streamd.Message, raw: Raw) -> float:
    outputs = [raw["output0"], raw["output1"]]
    want = predict(yolo.segment.SegmentationPredictor, outputs, found, 80, retina_masks=True, max_det=MOST_MASKS)
    ours, theirs = found.masks, want.masks.data.numpy() > 0
    shown = ours.any((1, 2))  # they drop a box whose mask is empty
    ours, boxes = ours[shown], found.boxes[shown]
    assert len(ours) == len(theirs) > 5
    filled = ours.sum((1, 2)) / (boxes[:, 2:] - boxes[:, :2]).prod(1)
    assert ((filled > 0.05) & (filled < 0.95)).sum() > 5, filled
    least = ((ours & theirs).sum((1, 2)) / (ours | theirs).sum((1, 2))).min()
    assert least >= 0.99, least
    print(f"masks at an IoU of {least:.5f} or more")
    return float(np.abs(boxes - want.boxes.xyxy.numpy()).max())


def oriented(found: streamd.Message, raw: Raw) -> float:
    assert passing(raw, 80) > len(found.scores)
    want = predict(yolo.obb.OBBPredictor, raw["output0"], found, 80, task="obb").obb
    return max(boxes_apart(found, want), np.abs(found.corners - want.xyxyxyxy.numpy()).max())


def ultralytics_rtdetr(found: streamd.Message, raw: Raw) -> float:
    return boxes_apart(found, predict(rtdetr.RTDETRPredictor, raw["output0"], found, 80).boxes)


def transformers_rtdetr(found: streamd.Message, raw: Raw) -> float:
    size = found.samples[0].height, found.samples[0].width
    [want] = transformers.RTDetrImageProcessor().post_process_object_detection(SimpleNamespace(**raw), 0.25, [size])
    return distance(found, want["boxes"], want["scores"], want["labels"])


CHECKS: dict[str, Callable[[streamd.Message, Raw], float]] = {
    "yolov8_pose": pose,
    "yolov8_seg": segments,
    "yolov8_obb": oriented,
    "rtdetr": ultralytics_rtdetr,
    "rtdetr_logits": transformers_rtdetr,
}


def compare(folder: str) -> None:
    for name, check in CHECKS.items():
        worst, count = 0.0, 0
        for path in sorted(Path(folder, name, "found").iterdir()):
            found, raw = streamd.load(path), streamd.load(Path(folder, name, "raw", path.name))
            worst = max(worst, check(found, {key: torch.tensor(value) for key, value in raw.tensors.items()}))
            count += len(found.scores)
        assert count > 0 and worst < 0.01, (name, count, worst)
        print(f"{name}: the same {count} boxes, within {worst:.5f} pixels")


if sys.argv[1] == "build":
    build(*sys.argv[2:])
else:
    compare(*sys.argv[2:])
