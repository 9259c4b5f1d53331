# yaml-language-server: $schema=schema.json
# Two cameras to a YOLOv8 detector on this host, in batches and through shared memory. docs/detection.md has the detector.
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
