# yaml-language-server: $schema=schema.json
# Publishes a test picture as a tensor for YOLO. It needs no camera and no NATS server.
#   streamd run configs/minimal.yaml
streams:
  test:
    source: lavfi:testsrc2=size=1280x720:rate=10
    pipeline: yolo
