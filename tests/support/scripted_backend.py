"""A backend with answers that can be worked out by hand, and that can be held up, made to fail, or stopped."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import numpy as np
from label_studio_sdk.converter.brush import decode_rle, mask2rle

BULGE = 3
CLICK_REACH = 6
HYPOTHESES = 3
SIMILAR, SIMILAR_ROW = {10: 0.9, 30: 0.8, 50: 0.7, 70: 0.6, 90: 0.2}, 80
"""The score of the square at each x, and their y."""


class ScriptedBackend:
    """A box gives its four corners, a click paints or clears a square, and a drag adds a vertex after the moved one.

    Each further hypothesis is 1% larger.
    """

    def __init__(self):
        self.version = "polysnap-scripted"
        self.contexts, self.announced = [], []
        self.answer = scripted_answer
        self.prepared = {"result": []}
        self.is_down = False
        self.may_answer, self.may_prepare = Event(), Event()
        self.may_answer.set()
        self.may_prepare.set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def stop(self):
        self.may_answer.set()
        self.may_prepare.set()
        self._server.shutdown()
        self._server.server_close()

    def _reply_to(self, request):
        context = request.get("params", {}).get("context")
        if not context:
            return {"model_version": self.version, "results": [[]]}
        if "prepare" in context:
            self.announced.append(context)
            self.may_prepare.wait()
            return {"results": [preview_for(context) | self.prepared]}
        self.contexts.append(context)
        self.may_answer.wait()
        entry = self.answer(context)
        return {"results": [with_own_labels(entry) if "<PolygonLabels" in request["label_config"] else entry]}

    def _handler(self):
        backend = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
                if backend.is_down:
                    self.send_error(503)
                    return
                body = json.dumps(backend._reply_to(request)).encode()
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST

            def log_message(self, *_):
                pass

        return Handler


def with_own_labels(entry):
    """Makes one result of a shape and its shared labels."""
    if [result["type"] for result in entry["result"][1:]] != ["labels"]:
        return entry
    shape, labels = entry["result"]
    kind = f"{shape['type']}labels"
    return {"result": [shape | {"type": kind, "value": shape["value"] | {kind: labels["value"]["labels"]}}]}


def preview_for(context):
    if not context.get("preview"):
        return {}
    return {"preview": scripted_answer(context)["result"][0]["value"]["points"]}


def similar_squares(context):
    """A row of squares, each less likely than the one before, with the first example's tags and labels."""
    example = [each for each in context["result"] if each["id"] == context["find_similar"]["region_ids"][0]]
    results = [
        each | {"id": f"like-{x}", "score": score, "value": each["value"] | {"points": square_round(x, SIMILAR_ROW)}}
        for x, score in SIMILAR.items()
        for each in example
    ]
    return {"result": results, "default_threshold": 0.5}


def square_round(x, y):
    return [[x - 5, y - 5], [x + 5, y - 5], [x + 5, y + 5], [x - 5, y + 5]]


def scripted_answer(context):
    if "find_similar" in context:
        return similar_squares(context)
    first, more = context["result"][0], context.get("hypothesis", 0) % HYPOTHESES
    if edit := context.get("vertex_edit"):
        return {"result": [first | {"value": {"points": repaired(first["value"]["points"], edit["index"], more)}}]}
    clicks = [result for result in context["result"] if result["type"].startswith("keypoint")]
    if refine := context.get("refine"):
        region = refine["result"][0]
        if "points" in region["value"]:
            last = clicks[-1]["value"]
            return {"result": [region | {"value": {"points": [*region["value"]["points"], [last["x"], last["y"]]]}}]}
        return {"result": [region | {"value": painted(mask_of(region), clicks, more)}]}
    if first["type"].startswith("rectangle"):
        x, y, width, height = (first["value"][key] for key in ("x", "y", "width", "height"))
        corners = [[x, y], [x + width + more, y], [x + width + more, y + height], [x, y + height]]
        return new_region(context["result"], "polygon", {"points": corners})
    empty = np.zeros((first["original_height"], first["original_width"]), bool)
    return new_region(context["result"], "brush", painted(empty, clicks, more))


def repaired(points, index, more=0):
    x, y = points[index]
    return [*points[: index + 1], [x - BULGE, y + BULGE + more], *points[index + 1 :]]


def painted(mask, clicks, more=0):
    height, width = mask.shape
    rows, columns = np.ogrid[:height, :width]
    for click in clicks:
        across, down = 100 * columns / width - click["value"]["x"], 100 * rows / height - click["value"]["y"]
        mask[np.maximum(abs(across), abs(down)) < CLICK_REACH + more] = click["is_positive"]
    return {"format": "rle", "rle": mask2rle(mask.astype(np.uint8) * 255)}


def mask_of(result):
    return (
        decode_rle(result["value"]["rle"]).reshape(result["original_height"], result["original_width"], 4)[..., 3] > 0
    )


def new_region(prompts, tag, shape):
    first = prompts[0]
    kept = ("to_name", "original_width", "original_height", "item_index")
    region = {key: first[key] for key in kept if key in first} | {"id": f"of-{first['id']}"}
    if first["type"].endswith("labels"):
        value = shape | {f"{tag}labels": first["value"][first["type"]]}
        return {"result": [region | {"from_name": tag, "type": f"{tag}labels", "value": value}]}
    labels = [
        region | {"from_name": "label", "type": "labels", "value": shape | {"labels": prompt["value"]["labels"]}}
        for prompt in prompts
        if prompt["type"] == "labels"
    ]
    return {"result": [region | {"from_name": tag, "type": tag, "value": shape}, *labels[:1]]}
