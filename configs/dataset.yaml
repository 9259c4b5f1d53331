# yaml-language-server: $schema=schema.json
# Clips for training, and the same frames unaugmented for validation.
datasets:
  train:
    files: videos/train/*/*.mp4
    classes: &classes [cat, dog]
    fps: 15
    clip: {frames: 16}
    per_video: 2
    batch_size: 8
    shuffle: true
    pipeline: [random_flip, imagenet]
  validation:
    manifest: videos/validation.csv
    classes: *classes
    fps: 15
    clip: {frames: 16}
    batch_size: 8
    pipeline: imagenet
