# yaml-language-server: $schema=../../configs/schema.json
streams:
  camera:
    source: clips/val/up/0.mp4 # or rtsp://…
    loop: true
    clip: {frames: 6, stride: 2}
    pipeline:
      - resize: {short_side: 32, antialias: true}
      - center_crop: {width: 32, height: 32}
      - to_dtype: {dtype: float32, scale: true}
      - layout: nchw
      - onnx: model.onnx
      - classify: {names_file: classes.txt}
