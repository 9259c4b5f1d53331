# yaml-language-server: $schema=schema.json
# One file for every node of a site. It needs a NATS server with JetStream: nats-server -js.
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
