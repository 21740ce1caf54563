from pathlib import Path

_IN_WHEEL, _IN_CHECKOUT = (Path(__file__).parents[level] / "label_config" for level in (1, 2))
FOLDER = _IN_WHEEL if _IN_WHEEL.is_dir() else _IN_CHECKOUT


def ready_config(name: str = "default") -> str:
    """The XML of `label_config/<name>.xml`."""
    return (FOLDER / f"{name}.xml").read_text(encoding="utf-8")
