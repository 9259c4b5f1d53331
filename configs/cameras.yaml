# yaml-language-server: $schema=schema.json
# Publishes two cameras on a NATS server of your own. The tensors fit its default max_payload of 1 MiB.
#   nats-server &
#   GATE_URL=rtsp://… DOCK_URL=rtsp://… CAMERA_PASSWORD=… streamd run configs/cameras.yaml
nats:
  url: ${NATS_URL:-nats://127.0.0.1:4222}
pipelines:
  small:
    - letterbox: {width: 416, height: 416}
    - to_dtype: {dtype: float16, scale: true}
    - layout: nchw
defaults:
  fps: 5
  pipeline: small
  username: viewer
  password: ${CAMERA_PASSWORD}
streams:
  gate:
    source: ${GATE_URL:-rtsp://gate.example/main}
  dock:
    source: ${DOCK_URL:-rtsp://dock.example/main}
    rtsp_transport: tcp
