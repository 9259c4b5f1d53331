# yaml-language-server: $schema=../../configs/schema.json
datasets:
  train:
    files: clips/train/*/*.mp4
    clip: {frames: 6, stride: 2}
    per_video: 8
    batch_size: 8
    shuffle: true
    pipeline:
      - random_short_side: {range: [32, 40]}
      - random_crop: {width: 32, height: 32}
      - to_dtype: {dtype: float32, scale: true}
      - layout: nchw
  val:
    files: clips/val/*/*.mp4
    clip: {frames: 6, stride: 2}
    per_video: 10
    batch_size: 10
    pipeline:
      - resize: {short_side: 32, antialias: true}
      - three_crop: {width: 32, height: 32}
      - to_dtype: {dtype: float32, scale: true}
      - layout: nchw
