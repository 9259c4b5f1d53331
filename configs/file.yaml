# One video, played in a loop like a camera, through two pipelines.
#   VIDEO=/path/to/clip.mp4 streamd run configs/file.yaml
pipelines:
  classifier:
    - resize: {width: 224, height: 224}
    - to_dtype: {dtype: float32, scale: true}
    - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
    - layout: nchw
  thumbnail:
    - yuv_to_rgb: {order: bgr}
    - resize: {short_side: 180}
defaults:
  source: ${VIDEO}
  loop: true
streams:
  classify: {pipeline: classifier}
  preview: {pipeline: thumbnail, fps: 1}
