"""Serve a model whose output nms does not know, by turning it into boxes: python fastestdet.py FastestDet.onnx"""

import os
import sys

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or ONNX Runtime reports to Microsoft as it starts

import numpy as np
import onnxruntime
import streamd_client as streamd
from numpy.typing import ArrayLike

session = onnxruntime.InferenceSession(sys.argv[1])


def detect(batch: streamd.Message) -> dict[str, ArrayLike]:
    [grid] = session.run(None, {"input.1": batch.image})
    count, channels, rows, columns = grid.shape
    cells = grid.reshape(count, channels, -1).transpose(0, 2, 1)
    row, column = np.divmod(np.arange(rows * columns), columns)
    centre = (np.tanh(cells[..., 1:3]) + np.stack([column, row], axis=-1)) / [columns, rows]
    size = 1 / (1 + np.exp(-cells[..., 3:5]))
    return {
        "boxes": np.concatenate([centre - size / 2, centre + size / 2], axis=-1).astype(np.float32),
        "scores": cells[..., :1] ** 0.6 * cells[..., 5:] ** 0.4,
    }


streamd.serve("models.fastestdet", detect)
