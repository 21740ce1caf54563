"""Which files belong to a YOLO data set, and which image to a label file."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from pathlib import Path
from unicodedata import normalize

from ls_backend.bulk.folders import IMAGE_ENDINGS, files_in
from ls_backend.convert.twin import Twin
from ls_backend.convert.yolo_yaml import YAML_ENDINGS, DataYaml
from polysnap import PolysnapError


@dataclass(frozen=True)
class Folder:
    twin: Twin
    yamls: dict[Path, DataYaml]

    @classmethod
    def of(cls, source: Path, out: Path) -> "Folder":
        """`source` is a folder or a YAML file."""
        given = None if source.is_dir() else _given_yaml(source)
        root = given.root if given else source.resolve()
        # A YAML file may lie in a project's folder, far above its data.
        is_whole = not given or any(root in (_set_of(each), _set_of(each).parent) for each in given.image_folders())
        twin = Twin(out.absolute(), {root: Path()} if is_whole else {})
        inside = (file for file in files_in(root) if file.suffix.lower() in YAML_ENDINGS) if is_whole else ()
        found = [*(DataYaml.read(file, is_in_source=True) for file in inside), given]
        yamls = {each.file: each for each in found if each}
        if given and not twin.place(given.file):
            twin.mirrored[given.file] = _free_name(given.file.name, twin)
        for data in [given] if given else yamls.values():
            _add_named_files(data, root, twin)
        return cls(twin, yamls)

    def __post_init__(self) -> None:
        _images_in.cache_clear()

    def is_label_file(self, file: Path) -> bool:
        if file.suffix.lower() != ".txt":
            return False
        inside = (self.twin.place(file) or file).relative_to(self.twin.out)
        return ("labels" in inside.parts and file.name != "classes.txt") or bool(images_of(file))


def images_of(labels: Path) -> list[Path]:
    """As Ultralytics pairs them, with the last `labels` of the path as `images`, or else in the same folder."""
    stem = normalize("NFC", labels.stem)
    return _images_in(_swapped(labels.parent, "labels", "images")).get(stem) or _images_in(labels.parent).get(stem, [])


@lru_cache(maxsize=2)
def _images_in(folder: Path) -> dict[str, list[Path]]:
    images: dict[str, list[Path]] = {}
    for file in folder.glob("*"):
        if file.suffix.lower() in IMAGE_ENDINGS:
            images.setdefault(normalize("NFC", file.stem), []).append(file)
    return images


def _given_yaml(file: Path) -> DataYaml:
    data = DataYaml.read(file.absolute().parent.resolve() / file.name, is_in_source=False)
    if not data:
        raise PolysnapError(f"{file} has no train, val or test. Give the folder that holds images/ and labels/.")
    if not data.image_folders():
        root = data.content.get("path") or data.root
        raise PolysnapError(f"{file} leads to no images: {root} has none at {data.entries()[0]}. Correct its path.")
    return data


def _add_named_files(data: DataYaml, root: Path, twin: Twin) -> None:
    """Those that the twin lacks so far, such as ../other/images. Left out, they would go on giving the old boxes."""
    places: dict[Path, Path] = {}
    for images in sorted(data.image_folders()):
        if not twin.place(images):
            top = _set_of(images)
            if top not in places:
                places[top] = top.relative_to(root) if top.is_relative_to(root) else _free_name(top.name, twin)
            for folder in (images, _swapped(images, "images", "labels")):
                twin.mirrored[folder] = places[top] / folder.relative_to(top)
    for file in sorted(data.lists()):
        if not twin.place(file):
            twin.mirrored[file] = _free_name(file.name, twin)


def _free_name(name: str, twin: Twin) -> Path:
    taken = {place.parts[0] for place in twin.mirrored.values() if place.parts}
    taken |= {each.name for source, place in twin.mirrored.items() if not place.parts for each in source.iterdir()}
    names = (f"{number}-{name}" if number > 1 else name for number in count(1))
    return Path(next(each for each in names if each not in taken))


def _set_of(images: Path) -> Path:
    """The folder that holds both these images and their labels."""
    return next((each.parent for each in (images, *images.parents) if each.name == "images"), images)


def _swapped(folder: Path, old: str, new: str) -> Path:
    last = next((each for each in (folder, *folder.parents) if each.name == old), None)
    return last.with_name(new) / folder.relative_to(last) if last else folder
