import re
from pathlib import Path

import pytest

from polysnap.geometry import is_simple

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_example_outlines_the_cup(page):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    names = {}
    exec(example, names)
    assert is_simple(names["cup"].points)
    assert names["cup"].points.min(0) == pytest.approx((170, 18), abs=15)
