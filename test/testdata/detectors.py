"""Real detectors beside their makers' own post-processing.

detectors.py yolov8 ONNX                     writes an untrained YOLOv8
detectors.py serve-detr                      serves facebook/detr-resnet-50
detectors.py detr VIDEO FOLDER               compares exported detections with its image processor's
detectors.py fastestdet VIDEO FOLDER ONNX    and with OpenCV and torchvision
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import streamd_client as streamd
import torch
import torchvision
import transformers
import ultralytics
from recipes import accurately

DETR = "facebook/detr-resnet-50"


def yolov8(path):
    torch.manual_seed(0)
    model = ultralytics.YOLO("yolov8n.yaml").model.eval()
    head = model.model[-1]
    head.export, head.format = True, "onnx"
    head.cv3[-1][-1].bias.data[0] = 3  # so that the coarsest grid sees people
    torch.onnx.export(model, torch.zeros(1, 3, 640, 640), path, input_names=["images"], dynamo=False)


def serve_detr():
    model = transformers.DetrForObjectDetection.from_pretrained(DETR)

    @torch.no_grad()
    def run(batch):
        outputs = model(torch.tensor(batch.image))
        return {"logits": outputs.logits, "pred_boxes": outputs.pred_boxes}

    streamd.serve("models.detr", run)


def pairs(video, folder):
    """Yields each exported message with its frame in BGR."""
    exported = {each.samples[0].index: each for each in map(streamd.load, Path(folder).iterdir())}
    # With threads, closing it can deadlock on the log callback of PyAV, which torchvision imports.
    capture = cv2.VideoCapture(video, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    for index in range(max(exported) + 1):
        _, frame = capture.read()
        if index in exported:
            yield exported[index], frame


def distance(ours, theirs, frame):
    assert len(ours) == len(theirs) > 0, (ours, theirs)
    height, width, _ = frame.shape
    return np.abs(ours - np.clip(theirs.numpy(), 0, [width, height] * 2)).max()


def detr(video, folder):
    """The model is given our tensors on both sides, so only the decoding of its reply is compared."""
    processor = transformers.DetrImageProcessor()
    worst = count = 0
    for found, frame in pairs(video, Path(folder, "found")):
        raw = streamd.load(Path(folder, "raw", f"{found.seq:08}.safetensors")).tensors
        outputs = transformers.models.detr.modeling_detr.DetrObjectDetectionOutput(
            **{name: torch.tensor(value) for name, value in raw.items()}
        )
        [want] = processor.post_process_object_detection(outputs, 0.00001, [frame.shape[:2]])
        order = want["scores"].argsort(descending=True)
        assert np.allclose(found.scores, want["scores"][order], atol=1e-6)
        assert found.classes.tolist() == want["labels"][order].tolist()
        worst = max(worst, distance(found.boxes, want["boxes"][order], frame))
        count += len(order)
    assert count > 0 and worst < 0.01
    print(f"the same {count} boxes, within {worst:.5f} pixels")


def people(session, frame):
    image = cv2.resize(frame, (352, 352), interpolation=cv2.INTER_AREA).transpose(2, 0, 1) / np.float32(255)
    grid = torch.tensor(session.run(None, {"input.1": image[None]})[0][0])
    best, classes = grid[5:].max(0)
    scores = grid[0] ** 0.6 * best**0.4
    y, x = torch.where((scores > 0.65) & (classes == 0))
    cells = [(grid[1, y, x].tanh() + x) / 22, (grid[2, y, x].tanh() + y) / 22, *grid[3:5, y, x].sigmoid()]
    boxes = torchvision.ops.box_convert(torch.stack(cells, 1), "cxcywh", "xyxy")
    boxes *= torch.tensor([frame.shape[1], frame.shape[0]] * 2)
    return boxes[torchvision.ops.nms(boxes, scores[y, x], 0.45)]


def fastestdet(video, folder, path):
    """VideoCapture's frames are a level too dark, which can tip a tie between two cells. So they are only reported."""
    session, distances = onnxruntime.InferenceSession(path), []
    for (found, captured), (rgb, _) in zip(pairs(video, folder), accurately(video), strict=True):
        ours = found.boxes[found.classes == 0]
        distances.append([distance(ours, people(session, bgr), bgr) for bgr in (rgb[..., ::-1].copy(), captured)])
    accurate, captured = np.transpose(distances)
    print(f"a person in all {len(accurate)} frames, within {accurate.max():.2f} pixels;", end=" ")
    print(f"from VideoCapture, {(captured <= 2).sum()} within 2 and all within {captured.max():.2f}")
    assert accurate.max() <= 2


{"yolov8": yolov8, "serve-detr": serve_detr, "detr": detr, "fastestdet": fastestdet}[sys.argv[1]](*sys.argv[2:])
