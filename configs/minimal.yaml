# yaml-language-server: $schema=schema.json
# One generated test picture, as YOLO takes it, on the embedded NATS server.
streams:
  test:
    source: lavfi:testsrc2=size=1280x720:rate=10
    pipeline: yolo
