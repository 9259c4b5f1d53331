# yaml-language-server: $schema=schema.json
# Shares two cameras among all the daemons that run this file. See docs/cluster.md.
#   nats-server -js &
#   GATE_URL=rtsp://… DOCK_URL=rtsp://… CAMERA_PASSWORD=… streamd run configs/cluster.yaml
nats:
  url: ${NATS_URL:-nats://127.0.0.1:4222}
cluster:
  name: site-a
  labels: ${NODE_LABELS:-dock-vlan}
defaults:
  fps: 5
  pipeline: [letterbox: {width: 416, height: 416}]
  username: viewer
  password: ${CAMERA_PASSWORD}
  expect: {min_fps: 4, max_age: 500ms, max_frozen: 1m, max_black: 30s}
streams:
  gate:
    source: ${GATE_URL:-rtsp://gate.example/main}
  dock:
    source: ${DOCK_URL:-rtsp://dock.example/main}
    requires: [dock-vlan]
