"""The real training process with a `fine_tune` that needs no network. FAKE_TRAINER names a folder to talk through.

It writes what it was given to `seen.json`, waits while there is a file `hold`, and does as the file `outcome` says.
"""

import errno
import json
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from ls_backend.learning import worker


def no_room(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def fine_tune(instances, base, out, minutes, seed=0):
    folder = Path(os.environ["FAKE_TRAINER"])
    objects = sorted((each.category, int(each.mask().sum()), each.rgb().shape[1]) for each in instances)
    seen = {"objects": objects, "base": base and str(base), "pid": os.getpid()}
    (folder / "seen.part").write_text(json.dumps(seen))
    (folder / "seen.part").replace(folder / "seen.json")
    while (folder / "hold").exists():
        time.sleep(0.02)
    if (folder / "outcome").read_text() == "no room for weights":
        no_room()
    out.write_bytes(os.urandom(64))
    after = {"better": 0.9, "worse": 0.7}[(folder / "outcome").read_text()]
    return SimpleNamespace(before=0.8, after=after, taught=len(instances), held_out=2, is_better=after > 0.8)


if __name__ == "__main__":
    sys.modules["polysnap.training.fine_tune"] = sys.modules[__name__]
    if Path(os.environ["FAKE_TRAINER"], "outcome").read_text() == "no room for images":
        Path.write_bytes = no_room
    worker.main()
