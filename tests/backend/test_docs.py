"""The docs' examples run, their commands exist, and their links lead somewhere."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import typer
from PIL import Image
from skimage import data
from typer.testing import CliRunner

from ls_backend.commands.cli import app
from polysnap.geometry.rings import is_simple
from support.wire import RED, encoded, iou, mask_of, picture

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "models/polysnap/weights/MODEL_CARD.md"]


def blocks(page, language):
    return re.findall(rf"```(?:{language})\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def commands(page):
    """The arguments of each `polysnap` command in the page's shell blocks."""
    lines = re.findall(r"(?:polysnap|-m ls_backend) ([a-z].*)", "".join(blocks(page, "sh|console")))
    return [shlex.split(line, comments=True) for line in lines]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_example_outlines_the_cup(page):
    (example,) = blocks(page, "python")
    names = {}
    exec(example, names)
    assert is_simple(names["cup"].points)
    assert names["cup"].points.min(0) == pytest.approx((170, 18), abs=15)


def test_the_depth_example_finds_what_stands_out():
    thing = mask_of((40, 40, 60, 70), (640, 480))
    depth = np.where(thing, 700, 1000).astype(np.uint16)
    names = {"rgb": picture((640, 480), [(40, 40, 60, 70)]), "depth_bytes": encoded(depth)}
    exec(*blocks("docs/rgbd.md", "python"), names)
    assert names["mask"].pixels.sum() == pytest.approx(thing.sum(), rel=0.1)


def test_the_wire_format_example_gets_a_reply_of_the_documented_form(client):
    request, documented = map(json.loads, blocks("docs/wire-format.md", "json")[:2])
    (entry,), (documented,) = client.http.post("/predict", json=request).json["results"], documented["results"]
    assert entry.keys() == documented.keys() and entry["result"][0].keys() == documented["result"][0].keys()
    assert iou(entry["result"][0], RED) > 0.9


def test_the_commands_for_photos_and_coco_files_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("cup.jpg", "table.jpg"):
        Image.fromarray(data.coffee()).save(name)
    Image.fromarray(np.full((400, 600), 900, np.uint16)).save("table.png")
    images = [{"id": 1, "file_name": "cup.jpg", "width": 600, "height": 400}]
    boxes = [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [170, 15, 245, 290]}]
    categories = [{"id": 1, "name": "cup"}]
    Path("boxes.json").write_text(json.dumps({"images": images, "annotations": boxes, "categories": categories}))
    convert, *others = commands("docs/convert.md")
    for arguments in [convert, *(each for each in others if each[0] == "predict")]:
        result = CliRunner().invoke(app, arguments)
        assert result.exit_code == 0, result.output
    assert json.loads(Path("polygons.json").read_text())["annotations"][0]["segmentation"]
    assert Image.open("seen.png").size == (600, 400)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_has_the_options_that_a_page_gives_it(page):
    for name, *arguments in commands(page):
        command = typer.main.get_command(app).commands[name]
        if hasattr(command, "commands"):
            command = command.commands[arguments[0].strip("`")]
        known = {option for parameter in command.params for option in parameter.opts}
        assert {each for each in arguments if each.startswith("--")} <= known


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
