# yaml-language-server: $schema=schema.json
# Plays one video in four ways that save work. See docs/decoding-less.md.
#   VIDEO=/path/to/clip.mp4 streamd run configs/decode-less.yaml
#   curl -s http://127.0.0.1:9480/metrics | grep frames_decoded
defaults:
  source: ${VIDEO}
  loop: true
  pipeline: yolo_uint8
streams:
  sparse: {fps: 0.5}                # decodes only what a frame every 2 s needs
  overview: {keyframes_only: true}  # decodes only keyframes
  watch:                            # publishes only a frame every 5 s while nothing moves
    fps: 5
    motion:
      heartbeat: 5s
      hold: 1s
      ignore: [{x: 0, y: 0, width: 400, height: 60}]
  night: {motion: {idle: 2s}}       # decodes only keyframes while nothing moves
