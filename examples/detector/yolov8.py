"""Serve a model that Ultralytics has exported to ONNX: python yolov8.py yolov8n.onnx"""

import os
import sys

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or ONNX Runtime reports to Microsoft as it starts

import onnxruntime
import streamd_client as streamd

session = onnxruntime.InferenceSession(sys.argv[1])
streamd.serve("models.yolo", lambda batch: session.run(None, {"images": batch.image}))
