import numpy as np
import pytest
import requests
import torch

import polysnap
from ls_backend.demo.servers import free_port, run_backend
from ls_backend.studio.api import LabelStudio
from polysnap import Box, Click, Drag, Frame, PolysnapError, Prompt
from polysnap.geometry.crops import Crop
from polysnap.geometry.rings import iou, is_simple, signed_area
from polysnap.nn.runtime import mixed_precision
from polysnap.nn.weights_file import SHIPPED, write_tensors
from polysnap.paper.decoding import Pen
from polysnap.paper.grid import CELLS, END, SIDE, crop_around, places, quantised
from polysnap.paper.networks import RECIPE, PaperNetworks
from polysnap.paper.provider import PaperProvider
from polysnap.paper.repair import repaired
from polysnap.paper.stage import PaperStage, QuickAdam
from polysnap.training.optimiser import WARM_UP_STEPS
from support import wire
from support.file_server import file_server
from support.shapes import circle, overlap

TEN_PIXEL_CELLS = Crop(0, 0, 280, 280)
ARROW_BOX = Box(40, 30, 120, 90)
SQUARE = [(2, 2), (20, 2), (20, 20), (2, 20)]


def cells(places):
    return [x + CELLS * y for x, y in places]


class ScriptedPen(Pen):
    """After each cell in `following` it chooses the cell given there, and after any other, the end token."""

    confidence = 1

    def __init__(self, following, first=0):
        self.cells, self.choice = [], first
        self.following = dict(zip(cells(following), cells(following.values()), strict=True))

    def add(self, cell):
        self.cells.append(cell)
        self.choice = self.following.get(cell, END)


@pytest.fixture(scope="module")
def weights(arrow, frame, tmp_path_factory):
    """Of a model that knows the arrow in ARROW_BOX by heart."""
    torch.manual_seed(0)
    networks = PaperNetworks(torch.device("cpu"), frozen=True)
    stage = PaperStage(networks, [], [], np.random.default_rng(0))
    crop = crop_around(ARROW_BOX.corners, frame.size)
    levels, outline = networks.vgg(crop.cut(frame.rgb, SIDE)[None]), quantised(crop.to_unit(arrow.rings[0]))
    adam = QuickAdam(networks, 1)
    for _ in range(60):
        with mixed_precision(networks.device):
            features = networks.features(levels, levels)
            first_loss = -features.vertices.log_softmax(1)[0, outline[0]]
            (first_loss + stage.following_loss(features.gates, [outline])).backward()
        adam.step(WARM_UP_STEPS, 0)
    path = tmp_path_factory.mktemp("by-heart") / "weights.safetensors"
    write_tensors(networks, path, RECIPE)
    return path


@pytest.fixture(scope="module")
def model(weights):
    return polysnap.load(weights=weights)


@pytest.fixture(scope="module")
def frame(arrow):
    return Frame(arrow.rgb())


@pytest.mark.parametrize(
    ("threshold", "drawn", "corrections"),
    [(1, [(20, 3), (20, 20), (2, 20), (2, 2)], 3), (3, [(20, 3), (17, 20), (2, 20), (2, 2)], 1)],
)
def test_the_annotator_corrects_what_is_beyond_the_threshold(threshold, drawn, corrections):
    # It is one cell off, then three. From there it is right, but from the true vertex it ends early. It never closes.
    pen = ScriptedPen({(20, 3): (17, 20), (17, 20): (2, 20), (2, 20): (2, 2), (2, 2): (9, 9)}, *cells([(20, 3)]))
    assert pen.draw_corrected(np.array(cells(SQUARE)), threshold) == corrections
    assert pen.cells == cells(drawn)


def test_a_pen_that_never_closes_stops_at_seventy_and_its_laps_are_one_polygon():
    pen = ScriptedPen(dict(zip(SQUARE, SQUARE[1:] + SQUARE[:1], strict=True)), *cells(SQUARE[:1])).draw()
    assert len(pen.cells) == 70
    assert signed_area(pen.polygon(TEN_PIXEL_CELLS).points) == pytest.approx(180**2)


def test_any_scribble_gives_a_simple_polygon_or_none():
    random, pen, found = np.random.default_rng(0), ScriptedPen({}), 0
    for _ in range(300):
        pen.cells = cells(random.integers(random.integers(2, CELLS), size=(random.integers(1, 30), 2)))
        if polygon := pen.polygon(Crop(3, 7, 101, 37)):
            found += 1
            assert is_simple(polygon.points)
    assert 200 < found < 300


@pytest.mark.parametrize("turn", [1, -1], ids=["clockwise", "anticlockwise"])
@pytest.mark.parametrize("pin", [False, True])
def test_a_drag_is_fed_in_and_the_outline_is_rejoined_but_not_past_a_pin(turn, pin):
    old = [(2, 10), (8, 2), (12, 10), (16, 10), (20, 10), (20, 20), (14, 20), (8, 20), (2, 20)]
    indices = list(range(len(old)))[::turn]
    drag = Drag(np.array(old[::turn]) * 10 + 3, indices.index(1), (83, 103), (indices.index(3),) * pin)
    pen = ScriptedPen({(8, 2): (14, 4), (14, 4): (20, 11)})
    ring = repaired(drag, pen, TEN_PIXEL_CELLS)[::turn]
    kept = drag.points[::turn].tolist()
    # The way past the pin and back to it would cross the outline, so then nothing changes.
    assert ring.tolist() == (kept if pin else [*kept[:2], [145, 45], *kept[4:]])
    assert (8, 2) in map(tuple, places(pen.cells))


def test_a_box_gives_the_outline_that_was_taught(model, frame, arrow):
    assert overlap(model.polygons(frame, Prompt(ARROW_BOX)), arrow.mask()) > 0.85
    assert iou(model.mask(frame, Prompt(ARROW_BOX)).in_frame(*frame.size), arrow.mask()) > 0.85
    assert model.corrected(frame, ARROW_BOX, arrow.rings[0], 2)[1] == 0


def test_boxes_give_simple_polygons_inside_the_frame_or_nothing(model, frame):
    for box in (ARROW_BOX, Box(150, -20, 90, 60, rotation=30), Box(199.8, 10, 0.1, 0.1)):
        for polygon in model.polygons(frame, Prompt(box)):
            assert is_simple(polygon.points)
            assert (polygon.points.clip(0, frame.size) == polygon.points).all()
            assert 0 <= polygon.score <= 1
    assert model.polygons(frame, Prompt(Box(300, 10, 20, 20))) == []
    assert model.mask(frame, Prompt(Box(10, 10, 0, 20))) is None


def test_corrections_make_even_an_untrained_model_fit(one_step, frame, arrow):
    polygon, corrections = PaperProvider(one_step).corrected(frame, ARROW_BOX, arrow.rings[0][::-1], 1)
    assert overlap([polygon], arrow.mask()) > 0.75
    assert 4 <= corrections <= 8


def test_a_drag_keeps_every_pin(model, frame):
    ring = circle(100, 75, 50, 12)
    for index in range(0, 12, 3):
        drag = Drag(ring, index, tuple(0.7 * ring[index] + (30, 22)), pinned=(1, 5, 6))
        result = model.repair(frame, drag).points
        assert is_simple(result)
        assert all(pin in result.tolist() for pin in ring[[index, 1, 5, 6]].tolist())


def test_clicks_and_the_other_recipes_weights_get_a_message(model, frame):
    for prompt in (Prompt(clicks=(Click(90, 75),)), Prompt(ARROW_BOX, (Click(90, 75),))):
        with pytest.raises(PolysnapError, match="takes no clicks"):
            model.mask(frame, prompt)
    with pytest.raises(PolysnapError, match="default recipe's model"):
        PaperProvider(SHIPPED)


def test_the_server_answers_with_the_paper_model(weights, arrow, tmp_path):
    env, percents = {"POLYSNAP_WEIGHTS": str(weights)}, (20, 20, 80, 80)
    with (
        file_server() as files,
        run_backend(LabelStudio(files.url, "7" * 40), free_port(), tmp_path / "log", env) as url,
    ):
        files.files[wire.UPLOAD] = arrow.image.read_bytes()
        boxed, clicked = (
            requests.post(f"{url}/predict", json=wire.predict_body(prompt), timeout=60).json()["results"][0]
            for prompt in (wire.box(percents, size=arrow.size), wire.point(percents, size=arrow.size))
        )
    (shape,) = wire.shapes(boxed)
    assert overlap([np.multiply(shape["value"]["points"], arrow.size) / 100], arrow.mask()) > 0.85
    assert "takes no clicks" in clicked["error"]
