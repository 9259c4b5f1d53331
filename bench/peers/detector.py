"""A model that costs nothing, and what a script does with its output."""

from functools import cache

import numpy as np
from yolo import SIDE, Canvas

OBJECTS, ANCHORS, CLASSES, SCORE, IOU = 10, 8400, 80, 0.25, 0.7


@cache
def yolov8() -> np.ndarray:
    """Ten anchors see each object."""
    random = np.random.default_rng(1)
    output = random.uniform(0, 0.01, (1, 4 + CLASSES, ANCHORS)).astype(np.float32)
    for n, anchor in enumerate(random.choice(ANCHORS, 10 * OBJECTS, replace=False)):
        output[0, :4, anchor] = [40 + 60 * (n % OBJECTS), 320, 50, 120] + random.uniform(-1, 1, 4)
        output[0, 4 + n % OBJECTS, anchor] = random.uniform(0.5, 0.9)
    return output


@cache
def end_to_end() -> np.ndarray:
    output = np.zeros((1, 300, 6), np.float32)
    output[0, :OBJECTS] = [[15 + 60 * n, 260, 65 + 60 * n, 380, 0.9, n] for n in range(OBJECTS)]
    return output


REPLIES = {"yolov8": yolov8, "end_to_end": end_to_end}


def find_boxes(reply: str, canvas: Canvas) -> np.ndarray:
    """Returns corners in the frame's pixels."""
    import cv2

    output = REPLIES[reply]()[0]
    if reply == "end_to_end":
        corners = output[output[:, 4] > SCORE, :4]
    else:
        # Only the few anchors that pass are worth an argmax or a transposition.
        scores = output[4:].max(axis=0)
        (passed,) = np.nonzero(scores > SCORE)
        candidates = output[:, passed].T
        boxes, classes = candidates[:, :4], candidates[:, 4:].argmax(axis=1)
        boxes[:, :2] -= boxes[:, 2:] / 2
        corners = boxes[cv2.dnn.NMSBoxesBatched(boxes, scores[passed], classes, SCORE, IOU)]
        corners[:, 2:] += corners[:, :2]
    in_canvas: np.ndarray = (corners - [0, canvas.top] * 2).clip(0, [SIDE, canvas.height] * 2)
    return in_canvas / canvas.scale
