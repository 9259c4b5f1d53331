# yaml-language-server: $schema=schema.json
# Keeps a week of a camera's detections and events, so that a program misses none when it restarts. See docs/store.md.
# The model runs in another process, and docs/detection.md says how to start it.
#   GATE_URL=rtsp://… CAMERA_PASSWORD=… streamd run configs/store.yaml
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
