"""Makes long work give way to annotators."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from threading import get_native_id


def make_session_nice(leader: int, nice: int) -> None:
    """For the leader of a new session. Linux shares the cores between sessions first, whatever their processes' `nice`.

    So the session is made nice too, which in a session shared with others would slow them all.
    """
    with suppress(OSError):  # It is nicer than that already.
        os.setpriority(os.PRIO_PGRP, leader, nice)
    for name, value in (("autogroup", nice), ("oom_score_adj", 1000)):
        with suppress(OSError):  # Only Linux has them.
            Path(f"/proc/{leader}/{name}").write_text(str(value))


def make_thread_nice(nice: int) -> None:
    """The calling thread, and those that it starts. Only Linux gives threads priorities of their own."""
    if sys.platform == "linux":
        with suppress(OSError):  # It is nicer than that already.
            os.setpriority(os.PRIO_PROCESS, get_native_id(), nice)
