"""Times every feature through every door, and prints Markdown tables. Needs `make install`, and Chromium.

python benchmarks/speed                          # everything
python benchmarks/speed http --sizes 0.3 12      # a part
python benchmarks/speed --photos ~/Pictures      # your own photos, resized to each size

A cell is the median in milliseconds, then the 95th percentile if there were enough runs.
`live` counts updates a second instead.
"""

import argparse
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))

import crowds
import in_browser
import in_commands
import in_python
import live
import over_http
from photos import SIZES, Plan, photo_files

PARTS = {
    "http": over_http.one_annotator,
    "team": over_http.eight_annotators,
    "commands": in_commands.commands,
    "browser": in_browser.gestures,
    "live": live.previews,
    # Last, as loading the model changes this process's allocator and threads.
    "python": in_python.calls,
    "crowds": crowds.searches,
}

parser = argparse.ArgumentParser("speed", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES), help="megapixels")
parser.add_argument("--repeats", type=int, default=6, help="photos at each size; slow parts take fewer (default 6)")
parser.add_argument("--photos", type=Path, metavar="FOLDER", help="in place of scikit-image's samples")
args = parser.parse_args()
if unknown := set(args.parts) - set(PARTS):
    parser.error(f"there is no part named {unknown.pop()}")
if args.photos and not photo_files(args.photos):
    parser.error(f"{args.photos} holds no JPEG, PNG or WebP file")

for name in filter(lambda part: part in args.parts or not args.parts, PARTS):
    start = time.monotonic()
    with TemporaryDirectory() as scratch:
        for table in PARTS[name](Plan(args.sizes, args.repeats, args.photos), Path(scratch)):
            print(table, flush=True)
    print(f"{name} took {time.monotonic() - start:.0f} s\n", file=sys.stderr)
