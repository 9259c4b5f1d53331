# yaml-language-server: $schema=schema.json
# Sends two cameras' frames in batches to a YOLOv8 model in another process. docs/detection.md says how to start it.
#   GATE_URL=rtsp://… DOCK_URL=rtsp://… CAMERA_PASSWORD=… streamd run configs/detect.yaml
defaults:
  fps: 10
  username: viewer
  password: ${CAMERA_PASSWORD}
streams:
  gate: ${GATE_URL:-rtsp://gate.example/main}
  dock: ${DOCK_URL:-rtsp://dock.example/main}
batches:
  yard:
    streams: [gate, dock]
    pipeline:
      - yolo
      - detect: models.yolo
      - nms: {format: yolov8, names: coco, classes: [person, car, truck], class_scores: {person: 0.4}}
