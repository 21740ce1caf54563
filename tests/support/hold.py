import time
from threading import Event, Semaphore


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Hold:
    """Stands in for slow work: each call waits until the test lets go, or leaves the `with`."""

    def __init__(self):
        self._entered, self._released = Semaphore(0), Event()

    def __call__(self, *_):
        self._entered.release()
        assert self._released.wait(120)
        return []

    def wait_for_call(self):
        assert self._entered.acquire(timeout=120)

    def release(self):
        self._released.set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.release()
