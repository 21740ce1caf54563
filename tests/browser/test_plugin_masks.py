import numpy as np
from label_studio_sdk.converter.brush import mask2rle

from ls_backend.protocol.ready_configs import ready_config
from support.editor import ANNOTATION
from support.plugin import (
    annotate,
    answered,
    colour_at,
    covered,
    labels_of,
    open_with_plugin,
    outline,
    polygon_results,
    press,
    select_at,
    selected_ids,
    types_of,
    wait_for_colour,
    wait_for_regions,
)

pytest_plugins = ["support.plugin_fixtures"]

TRIANGLE = [[30, 30], [60, 30], [60, 70]]


def test_one_key_turns_a_polygon_into_a_mask_and_back(editor, new_project, fake_backend):
    results = [*polygon_results(TRIANGLE, "it"), *polygon_results([[80, 80], [90, 80], [90, 90]], "other")]
    own = {"type": "polygonlabels"}
    results = [each | own | {"value": each["value"] | {"polygonlabels": ["Object"]}} for each in results[::2]]
    relation = {"type": "relation", "from_id": "it", "to_id": "other", "direction": "right"}
    project = new_project(fake_backend, ready_config("default"))
    annotate(editor, project.tasks[0], [*results, relation])
    open_with_plugin(editor, project)
    select_at(editor, (52, 40))
    before = editor.results()

    with answered(editor):
        press(editor, "c")
    assert covered(*editor.results("brush"), (52, 40), (35, 60)) == [True, False]
    assert selected_ids(editor) == ["it"] and labels_of(editor.results()) == ["Object"] * 2
    assert types_of(editor.results()) == ["brush", "polygon", "relation"]

    press(editor, "c")
    wait_for_regions(editor, "polygon", "polygon")
    assert outline(editor, "it") == TRIANGLE
    press(editor, "Control+z")
    wait_for_regions(editor, "brush", "polygon")
    press(editor, "Control+z")
    assert sorted(editor.results(), key=str) == sorted(before, key=str)


def test_a_mask_is_shown_without_being_decoded_and_saved_as_it_came(editor, new_project, scripted):
    rows, columns = np.ogrid[:400, :600]
    distance = np.hypot(rows - 200, columns - 300)
    speckle = np.random.default_rng(0).random(distance.shape) < 0.005  # So that the RLE has literal runs too.
    rle = mask2rle(((distance < 120) & (distance > 50) | speckle).astype(np.uint8) * 255)
    shape, _ = polygon_results([])
    project = new_project(scripted.url)
    open_with_plugin(editor, project)
    ring, hole, outside = (50, 28), (50, 50), (15, 50)
    bare = {point: colour_at(editor, point) for point in (ring, hole, outside)}

    mask = shape | {"from_name": "brush", "type": "brush", "value": {"format": "rle", "rle": rle}}
    editor.page.evaluate(f"results => {ANNOTATION}.deserializeResults(results)", [mask])
    wait_for_colour(editor, ring, lambda colour: colour != bare[ring])
    assert [colour_at(editor, point) for point in (hole, outside)] == [bare[hole], bare[outside]]
    source = editor.page.evaluate(f"{ANNOTATION}.regions[0].layerRef.findOne('Image').image().src")
    assert source.startswith("data:image/svg+xml")
    assert editor.submit()[0]["value"]["rle"] == rle
