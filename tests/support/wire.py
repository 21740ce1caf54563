"""Requests as Label Studio sends them, and a picture whose objects are known."""

import base64
from io import BytesIO

import numpy as np
import shapely
from label_studio_sdk.converter.brush import decode_rle, mask2rle
from PIL import Image

from support.configs import SHARED_LABELS

SIZE = 200, 100
# (left, top, right, bottom) in percent.
RED, GREEN, BLUE = (10, 20, 30, 60), (40, 30, 60, 90), (70, 10, 95, 50)
UPLOAD = "/data/upload/1/picture.png"


def picture(size=SIZE, objects=(RED, GREEN, BLUE)):
    rgb = np.full((size[1], size[0], 3), 225, np.uint8)
    for bounds, colour in zip(objects, [(200, 20, 20), (20, 130, 20), (10, 10, 120)], strict=False):
        rgb[mask_of(bounds, size)] = colour
    return rgb


def mask_of(bounds, size=SIZE):
    left, top, right, bottom = np.round(np.multiply(bounds, size * 2) / 100).astype(int)
    mask = np.zeros(size[::-1], bool)
    mask[top:bottom, left:right] = True
    return mask


def encoded(image, format="PNG", **options):
    file = BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, format, **options)
    return file.getvalue()


def data_uri(content):
    return "data:image/png;base64," + base64.b64encode(content).decode()


def region(id, kind, tag, value, label="Object", size=SIZE, shared=True, **extra):
    """Two results where labels are `shared`, and one where the shape's tag has its own."""
    common = {"id": id, "to_name": "image", "original_width": size[0], "original_height": size[1], **extra}
    if not shared:
        return [{**common, "from_name": tag, "type": f"{kind}labels", "value": {**value, f"{kind}labels": [label]}}]
    shape = {**common, "from_name": tag, "type": kind, "value": value}
    labels = {**common, "from_name": "label", "type": "labels", "value": {**value, "labels": [label]}}
    return [shape, labels] if label else [shape]


def box(bounds, id="box1", tag="box", rotation=0, **options):
    left, top, right, bottom = bounds
    value = {"x": left, "y": top, "width": right - left, "height": bottom - top, "rotation": rotation}
    return region(id, "rectangle", tag, value, **options)


def point(bounds, id="point1", positive=True, **options):
    """A click in the middle of `bounds`."""
    value = {"x": (bounds[0] + bounds[2]) / 2, "y": (bounds[1] + bounds[3]) / 2, "width": 0.3}
    return region(id, "keypoint", "point", value, is_positive=positive, **options)


def polygon(points, id="outline", **options):
    return region(id, "polygon", "polygon", {"points": points, "closed": True}, **options)


def predict_body(results, config=None, data=None, draft=None, annotation=None, **context):
    task = {"id": 7, "data": {"image": UPLOAD} if data is None else data}
    task |= {
        key: [{"result": saved}] if saved else [] for key, saved in [("drafts", draft), ("annotations", annotation)]
    }
    params = {"context": {"result": results, **context}}
    return {"tasks": [task], "project": "1.1", "label_config": config or SHARED_LABELS, "params": params}


def batch_body(config, datas):
    tasks = [{"id": index, "data": data} for index, data in enumerate(datas)]
    return {"tasks": tasks, "project": "1.1", "label_config": config, "params": {"context": None}}


def with_options(config=None, **options):
    attributes = "".join(f' model_{name}="{value}"' for name, value in options.items())
    return (config or SHARED_LABELS).replace(' smart="false"', f' smart="false"{attributes}')


def shapes(entry):
    """One result for each region of a reply."""
    assert "error" not in entry, entry["error"]
    return [result for result in entry["result"] if result["type"] != "labels"]


def iou(result, truth):
    """Of a polygon or brush result with bounds, or of a polygon with a shapely shape, in percent."""
    if "rle" in result["value"]:
        found = brush_pixels(result)
        true = mask_of(truth, found.shape[::-1])
        return (found & true).sum() / (found | true).sum()
    found, true = shapely.Polygon(result["value"]["points"]), shapely.box(*truth) if isinstance(truth, tuple) else truth
    return found.intersection(true).area / found.union(true).area


def brush_pixels(result):
    return (
        decode_rle(result["value"]["rle"]).reshape(result["original_height"], result["original_width"], 4)[..., 3] > 127
    )


def outline(bounds, id="outline", **options):
    left, top, right, bottom = bounds
    return polygon([[left, top], [right, top], [right, bottom], [left, bottom]], id, **options)


def brush(bounds, id="paint", **options):
    """Encoded by the SDK."""
    return region(id, "brush", "brush", {"format": "rle", "rle": mask2rle(mask_of(bounds) * np.uint8(255))}, **options)
