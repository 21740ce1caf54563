"""Which of a task's annotations counts. They are as Label Studio's API and its export give them."""

from ls_backend.protocol.config import KIND_OF_TYPE, OUTLINES, Kind
from ls_backend.protocol.wire import Json, Saved

OUTLINE_TYPES = {name for name, kind in KIND_OF_TYPE.items() if kind in OUTLINES}
BOX_TYPES = {name for name, kind in KIND_OF_TYPE.items() if kind is Kind.RECTANGLE}


def outlined_results(task: Json) -> list[Json]:
    """Of one annotation with outlines, so that no object counts twice: the ground truth, or else the last one saved."""
    outlined = [each for each in reversed(submitted(task)) if has_outlines(each)]
    current = [old for old in outlined if not any(is_superseded(old, new) for new in outlined)] or outlined
    ranked = sorted(current, key=lambda each: (bool(each.get("ground_truth")), _time(each, "updated_at")), reverse=True)
    return with_ids(ranked[0]) if ranked else []


def submitted(task: Json) -> list[Json]:
    return [each for each in task.get("annotations") or [] if not each.get("was_cancelled")]


def has_outlines(annotation: Json) -> bool:
    return bool(_ids(annotation, OUTLINE_TYPES))


def is_superseded(old: Json, new: Json) -> bool:
    """Whether `new` has outlines in place of the boxes that `old` ended with. `convert` keeps their ids."""
    return _time(new, "created_at") > _time(old, "updated_at") and bool(_ids(old, BOX_TYPES) & _ids(new, OUTLINE_TYPES))


def with_ids(saved: Json) -> list[Json]:
    """Results that came through the API need not have ids. Relations never do."""
    results = enumerate(Saved(result=saved.get("result")).raw_results())
    return [each | {"id": str(each.get("id") or f"r{index}")} if "value" in each else each for index, each in results]


def _ids(annotation: Json, types: set[str]) -> set[str]:
    return {str(each.get("id")) for each in with_ids(annotation) if str(each.get("type")) in types}


def _time(annotation: Json, key: str) -> str:
    return str(annotation.get(key) or "")
