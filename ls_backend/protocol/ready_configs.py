from pathlib import Path

# The folder lies beside this package, in a checkout and in the wheel alike.
FOLDER = Path(__file__).parents[2] / "label_config"


def ready_config(name: str = "default") -> str:
    """The XML of `label_config/<name>.xml`."""
    return (FOLDER / f"{name}.xml").read_text(encoding="utf-8")
