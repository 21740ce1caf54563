"""The ids of the regions that the backend makes.

An id is made of marks of the prompts that it answers, so a saved region shows which prompts are used up.
"""

import hashlib
import re
from collections.abc import Iterable

from ls_backend.protocol.wire import Json

_ANSWER = re.compile(r"(?:[0-9a-f]{10}-)*[0-9a-f]{10}|nearest_.+_\d+")
_FURTHER_PART = re.compile(r"((?:[0-9a-f]{10}-)?[0-9a-f]{10})-\d{1,3}")


def answer_id(*prompt_ids: str, newer_box: str | None = None) -> str:
    """`newer_box` is the id of a box whose drawing made the editor send these prompts again."""
    return "-".join(map(_mark, prompt_ids if newer_box is None else [*prompt_ids, f"before {newer_box}"]))


def nearest_id(tag: str, item_index: int | None) -> str:
    """For `model_nearest`, which has no prompt."""
    return f"nearest_{tag}_{item_index or 0}"


def object_id(region_id: str) -> str:
    """The same for all regions of an object. Older annotations have one for each part, ending in "-2" and so on."""
    part = _FURTHER_PART.fullmatch(region_id)
    return part[1] if part else region_id


def is_answer(region_id: str) -> bool:
    """Whether the backend made the region. The editor's own ids are hardly ever hexadecimal."""
    return bool(_ANSWER.fullmatch(object_id(region_id)))


class Answered:
    """The ids of the prompts whose regions are among these results."""

    def __init__(self, results: Iterable[Json]) -> None:
        self._marks = {mark for result in results for mark in str(result.get("id")).split("-")}

    def __contains__(self, prompt_id: str) -> bool:
        return _mark(prompt_id) in self._marks


def _mark(prompt_id: str) -> str:
    return hashlib.sha256(prompt_id.encode()).hexdigest()[:10]
