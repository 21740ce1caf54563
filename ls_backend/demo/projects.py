from collections.abc import Callable
from importlib.resources import files

from ls_backend.import_rgbd.files import convert
from ls_backend.studio.api import File


def sample(name: str) -> File:
    """One of the pictures that scikit-image ships."""
    return name, (files("skimage") / "data" / name).read_bytes()


def photo_tasks() -> list[dict[str, File]]:
    return [
        {"image": sample(name)} for name in ("coffee.png", "astronaut.png", "coins.png", "rocket.jpg", "chelsea.png")
    ]


def depth_tasks() -> list[dict[str, File]]:
    return [vars(convert(sample("motorcycle_left.png"), sample("motorcycle_disp.npz")[1], disparity=True))]


DEMO_PROJECTS: dict[str, tuple[str, Callable[[], list[dict[str, File]]]]] = {
    "Photos": ("default", photo_tasks),
    "Photo with depth": ("rgbd", depth_tasks),
}
"""By title: the ready config, and what makes the tasks."""
