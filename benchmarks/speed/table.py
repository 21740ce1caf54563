import time
from collections import defaultdict
from contextlib import contextmanager

import numpy as np

FEWEST_FOR_PERCENTILE = 4


class Table:
    """Milliseconds, by row and column."""

    def __init__(self, title):
        self.title = title
        self.samples = defaultdict(lambda: defaultdict(list))

    def add(self, row, column, milliseconds):
        if milliseconds is not None:
            self.samples[row][column].append(milliseconds)

    @contextmanager
    def timing(self, row, column):
        start = time.perf_counter()
        yield
        self.add(row, column, 1000 * (time.perf_counter() - start))

    def __str__(self):
        columns = list(dict.fromkeys(column for cells in self.samples.values() for column in cells))
        lines = [[self.title, *columns, "Runs"], ["---", *["--:"] * (len(columns) + 1)]]
        for row, cells in self.samples.items():
            fewest = min(map(len, cells.values()))
            lines.append([row, *(_summary(cells.get(column)) for column in columns), str(fewest)])
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _summary(samples):
    if not samples:
        return ""
    median, slow = (f"{each:,.{int(each < 10)}f}" for each in np.percentile(samples, [50, 95]))
    return f"{median} / {slow}" if len(samples) >= FEWEST_FOR_PERCENTILE else median
