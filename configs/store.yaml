# yaml-language-server: $schema=schema.json
# Keeps a week of a camera's detections and events for consumers that restart. docs/store.md has such a consumer.
nats:
  store:
    folder: ${STORE_FOLDER:-results} # under systemd or Docker, /var/lib/streamd/results
    keep: 168h
    gib: 10
streams:
  gate:
    source: ${GATE_URL:-rtsp://gate.example/main}
    username: viewer
    password: ${CAMERA_PASSWORD:-}
    fps: 5
    pipeline:
      - yolo
      - detect: models.yolo
      - nms: {format: yolov8, names: coco, classes: [person]}
