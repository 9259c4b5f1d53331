"""Takes cameras to tracked people and a class for each, with OpenCV and ONNX Runtime, or does only what none can avoid.

For each frame it prints the number of its camera, how many people it has classified, and the time.
"""

import argparse
import itertools
import os
import threading
import time
from collections.abc import Callable

import numpy as np
import onnxruntime
from yolo import options_for

SIDE, PADDING, STRIDES = 416, 114, (8, 16, 32)
SHORT_SIDE, CROP = 256, 224
WEAK, STRONG, IOU = 0.1, 0.4, 0.45
SPREAD = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]
SCALE, OFFSET = 1 / 255 / SPREAD, -np.array([0.485, 0.456, 0.406], np.float32)[:, None, None] / SPREAD

Model = Callable[[np.ndarray], np.ndarray]


def tell(camera: int, people: int) -> None:
    os.write(1, b"%d %d %d\n" % (camera, people, time.time_ns()))


def load(path: str) -> Model:
    """The cameras take turns, which keeps the model's memory small and its data in the cache."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    name, lock = session.get_inputs()[0].name, threading.Lock()

    def run(tensor: np.ndarray) -> np.ndarray:
        with lock:
            output: np.ndarray = session.run(None, {name: tensor})[0]
        return output

    return run


class Tracker:
    """Matches boxes greedily with those of the frame before, which is far less work than ByteTrack does."""

    def __init__(self) -> None:
        self.boxes, self.ids, self.fresh = np.empty((0, 4)), list[int](), itertools.count(1)

    def update(self, boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
        near = np.maximum(boxes[:, None, :2], self.boxes[:, :2])
        shared = (np.minimum(boxes[:, None, 2:], self.boxes[:, 2:]) - near).clip(0).prod(axis=2)
        ids = {}
        for i, overlaps in enumerate(shared):
            if overlaps.any():
                best = overlaps.argmax()
                ids[i], shared[:, best] = self.ids[best], 0
            elif scores[i] > STRONG:
                ids[i] = next(self.fresh)
        self.boxes, self.ids = boxes[list(ids)], list(ids.values())
        return self.boxes


class Script:
    """Keeps every picture on the way, so that little is allocated."""

    def __init__(self, detector: Model, classifier: Model, antialias: bool) -> None:
        import cv2

        cv2.setNumThreads(1)
        self.cv2, self.detector, self.classifier = cv2, detector, classifier
        self.filter = cv2.INTER_AREA if antialias else cv2.INTER_LINEAR
        self.tensor = np.full((1, 3, SIDE, SIDE), PADDING, np.float32)
        self.crops = np.empty((64, 3, CROP, CROP), np.float32)  # rows that are never written take no memory
        self.cells = np.array([(x, y, s) for s in STRIDES for y in range(SIDE // s) for x in range(SIDE // s)])

    def find_people(self, frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        height, width = frame.shape[:2]
        small = self.cv2.resize(frame, (SIDE, round(height * SIDE / width)))
        self.tensor[0, :, : len(small)] = self.cv2.split(small)
        output = self.detector(self.tensor)[0]
        (passed,) = np.nonzero(output[:, 4] * output[:, 5] > WEAK)
        found, cells = output[passed], self.cells[passed]
        sizes = np.exp(found[:, 2:4]) * cells[:, 2:]
        boxes = np.hstack([(found[:, :2] + cells[:, :2]) * cells[:, 2:] - sizes / 2, sizes])
        scores = found[:, 4] * found[:, 5]
        kept = list(self.cv2.dnn.NMSBoxes(boxes, scores, WEAK, IOU))
        corners = np.hstack([boxes[kept, :2], boxes[kept, :2] + boxes[kept, 2:]]) * (width / SIDE)
        return corners.clip(0, [width, height] * 2), scores[kept]

    def classify(self, frame: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """Resizes only the part that the centre crop keeps."""
        for (left, top, right, bottom), row in zip(boxes, self.crops, strict=False):
            half = min(right - left, bottom - top) * CROP / SHORT_SIDE / 2
            x, y = (left + right) / 2, (top + bottom) / 2
            square = frame[int(y - half) : int(y + half) + 1, int(x - half) : int(x + half) + 1]
            row[:] = self.cv2.split(self.cv2.resize(square, (CROP, CROP), interpolation=self.filter))[::-1]
            row *= SCALE
            row += OFFSET
        classes: np.ndarray = self.classifier(self.crops[: len(boxes)]).argmax(axis=1)
        return classes

    def watch(self, camera: int, source: str) -> None:
        os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = "|".join(map(";".join, options_for(source).items()))
        os.environ["OPENCV_FFMPEG_IS_THREAD_SAFE"] = "1"
        capture = self.cv2.VideoCapture(source, self.cv2.CAP_FFMPEG, [self.cv2.CAP_PROP_N_THREADS, 1])
        tracker, frame = Tracker(), None
        while (frame := capture.read(frame)[1]) is not None:
            boxes = tracker.update(*self.find_people(frame))
            tell(camera, len(self.classify(frame, boxes)) if len(boxes) else 0)


def decode_and_infer(detector: Model, classifier: Model, people: int, camera: int, source: str) -> None:
    """Decodes each frame, and runs the models on tensors that are ready."""
    import av

    random = np.random.default_rng(1)
    tensor = random.uniform(0, 255, (1, 3, SIDE, SIDE)).astype(np.float32)
    crops = random.standard_normal((people, 3, CROP, CROP), np.float32)
    container = av.open(source, options=options_for(source))
    container.streams.video[0].thread_count = 1
    for _ in container.decode(video=0):
        detector(tensor)
        classifier(crops)
        tell(camera, people)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("detector", help="YOLOX-nano")
    parser.add_argument("classifier")
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--alone", type=int, metavar="PEOPLE", help="only decodes, and runs the models for so many")
    parser.add_argument("--antialias", action="store_true", help="shrinks the crops as in training")
    args = parser.parse_args()
    models = load(args.detector), load(args.classifier)
    for camera, source in enumerate(args.sources):
        if args.alone:
            threading.Thread(target=decode_and_infer, args=[*models, args.alone, camera, source]).start()
        else:
            threading.Thread(target=Script(*models, antialias=args.antialias).watch, args=[camera, source]).start()


main()
