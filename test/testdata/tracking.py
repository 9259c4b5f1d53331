"""Makes detections from motmetrics' ground truth, and scores a tracker on them beside ByteTrack of `trackers`.

tracking.py make FOLDER SEEDS   writes a case for each sequence, frame rate, level of noise and seed
tracking.py score FOLDER        reads the tracks that have been put beside each, and prints the scores
"""

import itertools
import json
import sys
from pathlib import Path

import motmetrics
import numpy as np
import supervision
from trackers import ByteTrackTracker

SEQUENCES = ("TUD-Campus", "TUD-Stadtmitte")
RATE = 25
# The jitter of each edge as a share of the side, the shares of missed and weak boxes, and false boxes a frame.
LEVELS = {"low": (0.015, 0.05, 0.1, 0.0), "medium": (0.04, 0.1, 0.2, 0.3), "high": (0.07, 0.2, 0.3, 1.0)}
OURS = {"high_conf_det_threshold": 0.5, "track_activation_threshold": 0.6}
# The peer is given the best of these for each group of cases and each score.
SETTINGS = (
    {},
    OURS,
    {**OURS, "minimum_consecutive_frames": 1},
    {**OURS, "minimum_consecutive_frames": 1, "minimum_iou_threshold": 0.25},
)

Frames = list[np.ndarray]  # each has rows of x1, y1, x2, y2, and a score or an id


def truth_of(sequence: str, fps: int) -> Frames:
    rows = np.loadtxt(Path(motmetrics.__file__).parent / "data" / sequence / "gt.txt", delimiter=",")
    boxes = np.column_stack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6], rows[:, 1]])
    return [boxes[rows[:, 0] == frame] for frame in range(1, int(rows[:, 0].max()) + 1, RATE // fps)]


def detect(truth: np.ndarray, level: str, random: np.random.Generator) -> np.ndarray:
    jitter, missed, weak, false = LEVELS[level]
    corners = truth[random.random(len(truth)) >= missed, :4]
    corners = corners + random.normal(0, jitter, corners.shape) * np.tile(corners[:, 2:] - corners[:, :2], 2)
    count = len(corners)
    scores = np.where(random.random(count) < weak, random.uniform(0.15, 0.5, count), random.uniform(0.55, 0.95, count))
    boxes = list(np.column_stack([corners, scores]))
    for _ in range(random.poisson(false)):
        x, y, height = random.uniform(0, 560), random.uniform(50, 250), random.uniform(100, 230)
        boxes.append(np.array([x, y, x + 0.35 * height, y + height, random.uniform(0.1, 0.7)]))
    return np.array(sorted(boxes, key=lambda box: -box[4])).reshape(-1, 5)


def make(folder: Path, seeds: int) -> None:
    for number, (sequence, fps, level) in enumerate(itertools.product(SEQUENCES, (25, 5), LEVELS)):
        for seed in range(seeds):
            random = np.random.default_rng([2026, number, seed])
            frames = [detect(truth, level, random).tolist() for truth in truth_of(sequence, fps)]
            case = {"fps": fps, "frames": frames}
            (folder / f"{sequence}_{fps}_{level}_{seed}.case").write_text(json.dumps(case))


def bytetrack(frames: Frames, fps: int, settings: dict[str, float]) -> Frames:
    tracker = ByteTrackTracker(frame_rate=fps, **settings)
    tracks = []
    for boxes in frames:
        found = tracker.update(supervision.Detections(xyxy=boxes[:, :4], confidence=boxes[:, 4]))
        tracks.append(np.column_stack([found.xyxy, found.tracker_id])[found.tracker_id >= 0])
    return tracks


def scores_of(truth: Frames, tracks: Frames) -> list[float]:
    accumulator = motmetrics.MOTAccumulator(auto_id=True)
    for real, found in zip(truth, tracks, strict=True):
        distances = 1 - supervision.box_iou_batch(real[:, :4], found[:, :4]).astype(float)
        accumulator.update(real[:, 4], found[:, 4], np.where(distances > 0.5, np.nan, distances))
    scores = motmetrics.metrics.create().compute(accumulator, metrics=["mota", "idf1"], return_dataframe=False)
    return [scores["mota"], scores["idf1"]]


def as_frames(lists: list[list[list[float]]]) -> Frames:
    return [np.array(boxes).reshape(-1, 5) for boxes in lists]


def score(folder: Path) -> None:
    for sequence, fps, level in itertools.product(SEQUENCES, (25, 5), LEVELS):
        truth, scores = truth_of(sequence, fps), []
        for path in sorted(folder.glob(f"{sequence}_{fps}_{level}_*.case")):
            frames = as_frames(json.loads(path.read_text())["frames"])
            ours = as_frames(json.loads(path.with_suffix(".tracks").read_text()))
            theirs = [bytetrack(frames, fps, settings) for settings in SETTINGS]
            scores.append([scores_of(truth, tracks) for tracks in [ours, *theirs]])
        means = np.mean(scores, axis=0)
        name = f"{sequence} at {fps} frames/s with {level} noise"
        print(json.dumps({"name": name, "ours": means[0].tolist(), "theirs": means[1:].max(axis=0).tolist()}))


if __name__ == "__main__":
    if sys.argv[1] == "make":
        make(Path(sys.argv[2]), int(sys.argv[3]))
    else:
        score(Path(sys.argv[2]))
