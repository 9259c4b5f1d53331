"""Times ByteTrack of `trackers` on the frames in each line of its input, and answers with nanoseconds a frame."""

import json
import sys
import time
from typing import Any

import numpy as np
from supervision import Detections
from trackers import ByteTrackTracker


def detections_of(boxes: list[dict[str, Any]]) -> Detections:
    corners = np.array([box["Corners"] for box in boxes], np.float32)
    return Detections(xyxy=corners, confidence=np.array([box["Score"] for box in boxes], np.float32))


def main() -> None:
    for request in map(json.loads, sys.stdin):
        frames = [detections_of(boxes) for boxes in request["frames"]]
        tracker = ByteTrackTracker(
            frame_rate=request["fps"], high_conf_det_threshold=0.5, track_activation_threshold=0.6
        )
        start = time.perf_counter_ns()
        for frame in frames:
            tracker.update(frame)
        print(json.dumps({"bytetrack": (time.perf_counter_ns() - start) // len(frames)}), flush=True)


main()
