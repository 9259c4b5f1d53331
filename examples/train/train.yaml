# yaml-language-server: $schema=../../configs/schema.json
datasets:
  train:
    files: clips/*/*.mp4
    clip: {frames: 6, stride: 2}
    batch_size: 8
    shuffle: true
    pipeline:
      - random_affine: {degrees: 10, scale: [0.8, 1.2]}
      - resize: {width: 32, height: 32, antialias: true}
      - to_dtype: {dtype: float32, scale: true}
      - layout: nchw
