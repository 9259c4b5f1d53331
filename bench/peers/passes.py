"""Times each peer's ways from a decoded frame to the yolo tensor.

It reads a JSON request from each line of its input, and answers with a line, by "peer/setting":
  {"inputs": […], "folder": …}  loads I420 pictures, and returns the file with each way's tensor of the first
  {"turn": N}                   returns each way's nanoseconds of CPU time for N frames
"""

import json
import sys
import time
from typing import Any

import numpy as np
from yolo import Canvas, frame_ways

for request in map(json.loads, sys.stdin):
    answer: dict[str, Any] = {}
    if "inputs" in request:
        inputs = [np.fromfile(file["path"], file["dtype"]).reshape(file["shape"]) for file in request["inputs"]]
        canvas = Canvas(inputs[0].shape[1], len(inputs[0]) * 2 // 3)
        ways = frame_ways(canvas)
        for number, (name, way) in enumerate(ways.items()):
            canvas.content[:] = 0
            way(inputs[0])
            answer[name] = f"{request['folder']}/{number}"
            canvas.tensor.tofile(answer[name])
    else:
        for name, way in ways.items():
            for i in range(request["turn"]):
                start = time.process_time_ns()
                way(inputs[i % len(inputs)])
                answer.setdefault(name, []).append(time.process_time_ns() - start)
    print(json.dumps(answer), flush=True)
