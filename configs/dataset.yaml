# yaml-language-server: $schema=schema.json
# Serves shuffled and flipped clips for training, and plain ones for validation. See docs/training.md.
# Paths start at this file's folder, so copy it next to your videos/ first.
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
