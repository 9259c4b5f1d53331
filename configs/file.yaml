# yaml-language-server: $schema=schema.json
# Plays a video in a loop, like a camera, and decodes it once for three outputs.
#   VIDEO=/path/to/clip.mp4 streamd run configs/file.yaml
pipelines:
  thumbnail:
    - yuv_to_rgb: {order: bgr}
    - resize: {short_side: 180, filter: area}
  small_objects:
    - tile: {columns: 2, rows: 2, full_frame: true}
    - yolo_uint8
streams:
  clip:
    source: ${VIDEO}
    loop: true
    outputs:
      classify: imagenet
      detect: {pipeline: small_objects, fps: 5}
      preview: {pipeline: thumbnail, fps: 1}
