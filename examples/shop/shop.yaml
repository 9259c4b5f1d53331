# yaml-language-server: $schema=../../configs/schema.json
# Follows each visitor of a shop. Put yolox_nano.onnx beside this file; docs/detection.md says where to get it.
#   VIDEO=$PWD/shop.mp4 streamd run examples/shop/shop.yaml
#   python examples/shop/shop.py
streams:
  shop:
    source: ${VIDEO}
    fps: 10
    pipeline:
      # What YOLOX-nano was trained on: BGR from 0 to 255, with the padding after the picture.
      - yuv_to_rgb: {order: bgr}
      - letterbox: {width: 416, height: 416, center: false}
      - to_dtype: float32
      - layout: nchw
      - onnx: yolox_nano.onnx
      # The low score keeps weak boxes, which the tracker needs to follow a person who is partly hidden.
      - nms: {format: yolox, names: coco, classes: [person], score: 0.1}
      - tracker
      - each_box: {as: photo, when: new_track, margin: 0.1, pipeline: jpeg}
      # Points are in the video's own pixels, here 768x432. The status page draws them, so you can adjust them.
      - zones:
          lines: {door: [[570, 0], [570, 432]]}
          areas: {till: [[330, 280], [550, 280], [550, 432], [330, 432]]}
