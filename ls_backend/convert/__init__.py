"""Boxes to polygons in bulk. `coco`, `yolo` and `project` find boxes, and `runner` has `local` or `remote` answer."""
