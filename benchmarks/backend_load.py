"""The backend's memory under load. Starts `polysnap serve` and prints one JSON line.

python benchmarks/backend_load.py soak       # memory over 5,000 prompts on 500 images
python benchmarks/backend_load.py large      # peak memory with eight annotators on 48-megapixel photos

`--fake` replaces the model with the tests' provider, to look at the server alone. Memory figures need Linux.
"""

import argparse
import json
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import requests
from prometheus_client.parser import text_string_to_metric_families
from skimage.data import coffee

from ls_backend.demo.servers import free_port, serving

TESTS = Path(__file__).resolve().parent.parent / "tests"
sys.path.append(str(TESTS))

from support.file_server import file_server  # noqa: E402
from support.wire import box, encoded, point, polygon, predict_body  # noqa: E402

CUP = (28, 2, 69, 72)


class Bench:
    def __init__(self, url, uploads, log):
        self.url, self.uploads, self.log = url, uploads, log

    def add_photos(self, count, size=(640, 480)):
        content = encoded(cv2.resize(coffee(), size), "JPEG")
        # Bytes after a JPEG's end make each a different file at no cost.
        self.uploads.files |= {f"/data/upload/1/{n}.jpg": content + str(n).encode() for n in range(count)}
        self.size = size

    def annotate(self, photo, rounds):
        """A box, a drag and a click in each round. Returns each request's seconds."""
        seconds, data = [], {"image": f"/data/upload/1/{photo}.jpg"}
        with requests.Session() as http:

            def ask(results, **context):
                body, start = predict_body(results, data=data, **context), time.perf_counter()
                (entry,) = http.post(f"{self.url}/predict", json=body).json()["results"]
                seconds.append(time.perf_counter() - start)
                if "error" in entry:
                    sys.exit(entry["error"])
                return entry["result"]

            for _ in range(rounds):
                ring = ask(box(CUP, size=self.size))[0]["value"]["points"]
                edit = {"region_id": "outline", "index": 0, "from": ring[0]}
                ask(polygon([[ring[0][0] + 2, ring[0][1]], *ring[1:]], size=self.size), vertex_edit=edit)
                ask(point(CUP, size=self.size))
        return seconds

    def resident_mb(self):
        families = text_string_to_metric_families(requests.get(f"{self.url}/metrics").text)
        return next(round(f.samples[0].value / 2**20) for f in families if f.name == "process_resident_memory_bytes")

    def peak_mb(self):
        worker = re.search(r"in process (\d+)", self.log.read_text())[1]
        return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{worker}/status").read_text())[1]) // 1024


def percentiles(milliseconds):
    return dict(zip(("median", "p95", "max"), np.percentile(milliseconds, [50, 95, 100]).round(2), strict=True))


def large(bench):
    bench.add_photos(8, (8000, 6000))
    health = []
    with ThreadPoolExecutor(8) as pool:
        work = [pool.submit(bench.annotate, photo, rounds=1) for photo in range(8)]
        while not all(each.done() for each in work):
            health.append(requests.get(f"{bench.url}/health").elapsed.total_seconds() * 1000)
            time.sleep(0.05)
    prompts = np.concatenate([each.result() for each in work]) * 1000
    return {"prompt_ms": percentiles(prompts), "health_ms": percentiles(health), "peak_mb": bench.peak_mb()}


def soak(bench):
    bench.add_photos(500)
    prompts, resident = 0, {}
    for photo in range(500):
        prompts += len(bench.annotate(photo, rounds=4 if photo % 3 == 0 else 3))
        if photo % 50 == 49:
            resident[prompts] = bench.resident_mb()
    return {"resident_mb_after_prompts": resident}


def main():
    modes = {mode.__name__: mode for mode in (soak, large)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", choices=modes)
    parser.add_argument("--fake", action="store_true")
    args = parser.parse_args()
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [
        sys.executable,
        "-m",
        "support.fake_provider" if args.fake else "ls_backend",
        "serve",
        "--port",
        str(port),
    ]
    with tempfile.TemporaryDirectory() as folder, file_server() as uploads:
        log, env = Path(folder, "backend.log"), {"LABEL_STUDIO_URL": uploads.url, "PYTHONPATH": str(TESTS)}
        start = time.perf_counter()
        with serving(command, f"{url}/health", log, env):
            report = {"mode": args.mode, "start_seconds": round(time.perf_counter() - start, 1)}
            print(json.dumps(report | modes[args.mode](Bench(url, uploads, log))))


if __name__ == "__main__":
    main()
