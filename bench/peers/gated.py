"""The scripts with a motion gate of their own, which decode every frame and make tensors of those that change."""

import numpy as np
from yolo import opencv, pyav

STEP, THRESHOLD, AREA = 24, 25, 0.002


class Gate:
    """Compares a grid of single pixels with those of the last frame that passed, which is the least a gate can do."""

    def __init__(self) -> None:
        self.passed: np.ndarray | None = None

    def __call__(self, brightness: np.ndarray) -> bool:
        grid = brightness[::STEP, ::STEP].astype(np.int16)
        if self.passed is not None and np.count_nonzero(np.abs(grid - self.passed) > THRESHOLD) < AREA * grid.size:
            return False
        self.passed = grid
        return True


GATED = {
    "PyAV, gated": lambda source, canvas: pyav(source, canvas, Gate()),
    "OpenCV, gated": lambda source, canvas: opencv(source, canvas, Gate()),
}
