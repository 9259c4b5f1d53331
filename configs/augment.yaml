# yaml-language-server: $schema=schema.json
# Writes up to 100 augmented frames of a video, for training a classifier. The same seed gives the same tensors.
#   VIDEO=/path/to/clip.mp4 streamd export configs/augment.yaml --out tensors --frames 100
streams:
  train:
    source: ${VIDEO}
    loop: true
    seed: 7
    pipeline:
      - random_resized_crop: {width: 224, height: 224}
      - random_flip: horizontal
      - color_jitter: {brightness: 0.4, contrast: 0.4, saturation: 0.4, hue: 0.1}
      - to_dtype: {dtype: float32, scale: true}
      - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
      - layout: nchw
