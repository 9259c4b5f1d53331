# yaml-language-server: $schema=../../configs/schema.json
streams:
  video:
    source: ${VIDEO}
    loop: true
    pipeline:
      - yolo
      - detect: models.yolo
      - nms: {format: yolov8, names: coco}
