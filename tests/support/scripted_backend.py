"""A backend with answers that can be worked out by hand, and that can be held up, made to fail, or stopped."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import numpy as np
from label_studio_sdk.converter.brush import decode_rle, mask2rle

BULGE = 3
CLICK_REACH = 6


class ScriptedBackend:
    """A box gives its four corners, a click paints or clears a square, and a drag adds a vertex after the moved one."""

    def __init__(self):
        self.version = "polysnap-scripted"
        self.contexts, self.announced = [], []
        self.answer = scripted_answer
        self.may_answer = Event()
        self.may_answer.set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def stop(self):
        self.may_answer.set()
        self._server.shutdown()
        self._server.server_close()

    def _reply_to(self, request):
        context = request.get("params", {}).get("context")
        if not context:
            return {"model_version": self.version, "results": [{"result": []}]}
        if picture := context.get("prepare"):
            self.announced.append((picture["item_index"], [result["type"] for result in context["result"]]))
            return {"results": [{"result": []}]}
        self.contexts.append(context)
        self.may_answer.wait()
        return {"results": [self.answer(context)]}

    def _handler(self):
        reply_to = self._reply_to

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
                body = json.dumps(reply_to(request)).encode()
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST

            def log_message(self, *_):
                pass

        return Handler


def scripted_answer(context):
    first = context["result"][0]
    if edit := context.get("vertex_edit"):
        return {"result": [first | {"value": {"points": repaired(first["value"]["points"], edit["index"])}}]}
    clicks = [result for result in context["result"] if result["type"].startswith("keypoint")]
    if refine := context.get("refine"):
        region = refine["result"][0]
        if "points" in region["value"]:
            last = clicks[-1]["value"]
            return {"result": [region | {"value": {"points": [*region["value"]["points"], [last["x"], last["y"]]]}}]}
        return {"result": [region | {"value": painted(mask_of(region), clicks)}]}
    if first["type"].startswith("rectangle"):
        x, y, width, height = (first["value"][key] for key in ("x", "y", "width", "height"))
        corners = [[x, y], [x + width, y], [x + width, y + height], [x, y + height]]
        return new_region(context["result"], "polygon", {"points": corners})
    empty = np.zeros((first["original_height"], first["original_width"]), bool)
    return new_region(context["result"], "brush", painted(empty, clicks))


def repaired(points, index):
    x, y = points[index]
    return [*points[: index + 1], [x - BULGE, y + BULGE], *points[index + 1 :]]


def painted(mask, clicks):
    height, width = mask.shape
    rows, columns = np.ogrid[:height, :width]
    for click in clicks:
        across, down = 100 * columns / width - click["value"]["x"], 100 * rows / height - click["value"]["y"]
        mask[(abs(across) < CLICK_REACH) & (abs(down) < CLICK_REACH)] = click["is_positive"]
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
