"""A COCO file's JSON, and where its images are."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from polysnap.datasets.instance import check_size, upright_size
from polysnap.datasets.json_file import load_json
from polysnap.errors import PolysnapError

Record = dict[str, Any]
NEEDED_KEYS = {"images": ("id", "file_name"), "annotations": ("image_id",), "categories": ("id", "name")}


@dataclass(frozen=True)
class CocoFile:
    path: Path
    content: Record
    """As in the file. `images` and `annotations`, and `categories` if it is there, are lists with `NEEDED_KEYS`."""

    def image_path(self, image: Record, key: str = "file_name") -> Path:
        """Where a record of `images` is. If it is nowhere, where it was looked for first."""
        written = str(image[key]).replace("\\", "/")
        name = PurePosixPath(written)
        # A path from another machine, or from outside the folder, is matched by its end.
        is_foreign = name.is_absolute() or written[1:3] == ":/" or written.startswith("../")
        endings = [Path(*name.parts[start:]) for start in range(len(name.parts) if is_foreign else 1)]
        places = (folder / ending for ending in endings for folder in self._image_folders())
        return next((place for place in places if _is_file(place)), self.path.parent / name)

    def picture(self, image: Record) -> tuple[Path, tuple[int, int], Path | None]:
        """A record's file, its (width, height), checked against the record, and its depth file."""
        file = self.image_path(image)
        size = upright_size(file)
        try:
            stated = int(image.get("width") or size[0]), int(image.get("height") or size[1])
        except (TypeError, ValueError, OverflowError):
            raise PolysnapError(f"The width and height given for {file} are not whole numbers.") from None
        check_size(file, size, stated)
        return file, size, self.image_path(image, "depth_file_name") if image.get("depth_file_name") else None

    def _image_folders(self) -> list[Path]:
        here = self.path.absolute().parent
        folders = [self.path.parent, self.path.parent / "images"]
        if here.name == "annotations":  # As COCO itself and CVAT lay a data set out.
            subset = self.path.stem.removeprefix("instances_")
            folders += [here.parent / subset, here.parent / "images" / subset, here.parent / "images", here.parent]
        return folders


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # Too long a name, or a folder that may not be read.
        return False


def load_coco(path: Path) -> CocoFile:
    """`path` is a COCO file, or a folder with `instances.json`."""
    file = path / "instances.json" if path.is_dir() else path
    content = load_json(file)
    for section, keys in NEEDED_KEYS.items():
        records = content.get(section, [] if section == "categories" else None) if isinstance(content, dict) else None
        if not isinstance(records, list):
            raise PolysnapError(f'{file} is not a COCO file: it has no list of "{section}".')
        for index, record in enumerate(records):
            for key in keys:
                if not isinstance(record, dict) or not isinstance(record.get(key), str | int | float):
                    raise PolysnapError(f'{file}: {section}[{index}] has no "{key}".')
    return CocoFile(file, content)
