# yaml-language-server: $schema=../../configs/schema.json
streams:
  video:
    source: ${VIDEO}
    loop: true
    pipeline:
      - yuv_to_rgb: {order: bgr}
      - resize: {width: 352, height: 352, filter: area}
      - to_dtype: {dtype: float32, scale: true}
      - layout: nchw
      - detect: models.fastestdet
      - nms: {format: boxes, normalized: true, score: 0.65, names: coco}
