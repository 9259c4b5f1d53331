# yaml-language-server: $schema=schema.json
# Four ways to do less work. Compare streamd_stream_frames_decoded_total and the drops at http://127.0.0.1:9480/metrics.
#   VIDEO=/path/to/clip.mp4 streamd run configs/decode-less.yaml
defaults:
  source: ${VIDEO}
  loop: true
  pipeline: yolo_uint8
streams:
  sparse: {fps: 0.5}                # decodes only what its frames need
  overview: {keyframes_only: true}  # decodes nothing else
  watch:                            # a still scene costs no tensor, but for a heartbeat
    fps: 5
    motion:
      heartbeat: 5s
      hold: 1s
      ignore: [{x: 0, y: 0, width: 400, height: 60}]
  night: {motion: {idle: 2s}}       # a still scene costs only its keyframes
