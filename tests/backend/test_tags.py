"""What `connect --update-config` makes of a labelling config."""

import pytest

from ls_backend.protocol.config import Kind, parse_config, parse_xml
from ls_backend.protocol.ready_configs import ready_config
from ls_backend.studio.tags import completed, with_polygons
from support.configs import REPEATER, ROW_FOR_EACH_TOOL, SHARED_LABELS, stock_template

ODD = "R&amp;D &quot;kit&quot;"


def config_with(*rows, labels=f'<Label value="{ODD}" hotkey="k" category="7"/><Label value="Car" alias="car"/>'):
    tags = (f'<{row} name="row{index}" toName="image">{labels}</{row}>' for index, row in enumerate(rows))
    choices = '<Choices name="kind" toName="image"><Choice value="Day"/></Choices>'
    return f'<View><Image name="image" value="$image"/>{"".join(tags)}{choices}</View>'


def on_screen(xml):
    """Each label and choice outside the folded rows, with its key, in the order in which the editor hands out keys."""
    found = parse_xml(xml).xpath("(//Label | //Choice)[not(ancestor::View[@visibleWhen])]")
    return [(each.get("value"), each.get("hotkey")) for each in found]


ROWS = ["Polygon", "Brush", "Rectangle", "KeyPoint", "Ellipse", "Vector", "Bitmask", ""]
TEMPLATES = ["object-detection", "medical-image-classification-with", "semantic-segmentation-with-masks"]
TEMPLATES += ["semantic-segmentation-with-polygons", "multipage", "keypoints", "inventory", "visual-genome", "optical"]


@pytest.mark.parametrize(
    "before",
    [
        *(pytest.param(config_with(f"{row}Labels"), id=f"{row}Labels") for row in ROWS),
        *(pytest.param(stock_template(name), id=name) for name in TEMPLATES),
        pytest.param(config_with("PolygonLabels", labels='<Label value="a"/>' * 12), id="twelve labels"),
        pytest.param(config_with("RectangleLabels", "PolygonLabels"), id="boxes and polygons"),
    ],
)
def test_the_team_sees_the_same_labels_and_keys_and_answers_get_those_labels(label_studio, before):
    after = completed(before)
    label_studio.api.call("POST", "/api/projects/validate/", json={"label_config": after})
    assert on_screen(after) == on_screen(before)
    assert all(label.get("hotkey") for label in parse_xml(after).xpath("//View[@visibleWhen]//Label"))
    assert after.count("category=") == before.count("category=")
    assert completed(after) == after

    old, new = parse_config(before), parse_config(after)
    assert all(new.tag(name).type == tag.type for name, tag in old.tags.items())
    (image,) = new.images()
    labels = next(tag for tag in old.tags.values() if tag.has_labels).labels or ("from the task",)
    assert all(map(new.output(image.name, Kind.POLYGON, labels).offers, labels))
    assert {tag.kind for tag in new.controls(image.name) if tag.is_smart_only} == {Kind.RECTANGLE, Kind.KEYPOINT}


@pytest.mark.parametrize(("row", "output"), [("Vector", "row0"), ("Bitmask", "row0"), ("Ellipse", "polysnap_polygon")])
def test_answers_go_to_the_teams_own_tag_if_it_can_take_them(row, output):
    assert parse_config(completed(config_with(f"{row}Labels"))).output("image", Kind.POLYGON, ("car",)).name == output


def test_real_rectangles_never_meet_a_shared_label():
    """The exports would count such a rectangle twice."""
    for rows in (["RectangleLabels"], ["RectangleLabels", "PolygonLabels"]):
        assert not parse_config(completed(config_with(*rows))).label_tags("image")


def test_a_config_that_lacks_nothing_is_left_as_it_is():
    assert completed(ROW_FOR_EACH_TOOL) == ROW_FOR_EACH_TOOL


def test_a_label_added_to_the_row_that_shows_reaches_the_folded_ones():
    edited = ready_config().replace("</Labels>", '<Label value="Tree" background="green"/></Labels>')
    assert {tag.labels[-1] for tag in parse_config(completed(edited)).tags.values() if tag.has_labels} == {"Tree"}


def test_the_rows_that_the_first_release_added_are_put_away():
    before = config_with("RectangleLabels")
    old = config_with("RectangleLabels", "PolygonLabels", "RectangleLabels", "KeypointLabels")
    for row, name in [("row1", "polygon"), ("row2", "box"), ("row3", "point")]:
        old = old.replace(f'"{row}"', f'"polysnap_{name}" smartOnly="{str(name != "polygon").lower()}"')
    assert on_screen(completed(old)) == on_screen(before)


def test_polygons_with_shared_labels_get_a_tag_that_exports_and_keep_their_options():
    config = parse_config(
        completed(SHARED_LABELS.replace("<Polygon", '<Polygon model_detail="2" model_nearest="Person"'))
    )
    output = config.output("image", Kind.POLYGON, ("Person",))
    assert (output.type, output.options.detail, output.routing.nearest) == ("polygonlabels", 2, "Person")
    assert not config.tag("polygon").routing.nearest


def test_new_tags_go_to_the_image_with_the_tools_and_take_free_names():
    xml = """<View><Image name="depth" value="$d"/><Image name="rgb" value="$i"/>
        <Choices name="polysnap_box" toName="rgb"/>
        <Labels name="l" toName="rgb"><Label value="A"/></Labels><Brush name="b" toName="rgb"/></View>"""
    assert [tag.name for tag in parse_config(completed(xml)).controls("rgb")][3:] == ["polysnap_box_", "polysnap_point"]


def test_converting_adds_polygons_alone():
    added = parse_config(with_polygons(config_with("RectangleLabels"))).tags.keys() - {"image", "row0", "kind"}
    assert added == {"polysnap_polygon"}


def test_each_picture_of_a_repeater_gets_tags_of_its_own(label_studio):
    after = completed(REPEATER)
    label_studio.api.call("POST", "/api/projects/validate/", json={"label_config": after})
    config = parse_config(after, {"pages": [{}, {}]})
    names = ["box_1", "polysnap_polygon_1", "polysnap_box_1", "polysnap_point_1"]
    assert [tag.name for tag in config.controls("page_1")] == names
    assert completed(after) == after
