"""The stock editor takes answers for Vector and Bitmask tags."""

import pytest

from ls_backend.protocol.regions import regions_in
from ls_backend.protocol.wire import Result
from polysnap import Polygon
from polysnap.geometry.outlines import polygon_to_mask
from polysnap.geometry.rings import iou
from support.wire import GREEN, encoded, mask_of, picture

SIZE = 600, 400
CONFIG = """<View><Image name="image" value="$image"/>
  <RectangleLabels name="box" toName="image" smart="true"><Label value="Object"/></RectangleLabels>
  <{tag} name="out" toName="image" {more}><Label value="Object"/></{tag}>
</View>"""


@pytest.mark.parametrize(
    ("tag", "more"), [("VectorLabels", 'closable="true"'), ("VectorLabels", ""), ("BitmaskLabels", 'smart="false"')]
)
def test_a_box_is_answered_and_submitted(stock_editor, backend, new_project, tag, more):
    editor, config = stock_editor, CONFIG.format(tag=tag, more=more)
    editor.open(new_project(backend, config, [{"image": ("a.png", encoded(picture(SIZE)))}]))
    editor.set_toggles(auto_accept=True)
    editor.pick_label("Object", "box")
    editor.pick_smart_tool("box")
    with editor.backend_call():
        editor.drag((39, 29), (61, 91))
    editor.wait_for(f"Htx.annotationStore.selected.results.some(result => result.type === {tag.lower()!r})")
    (region,) = regions_in(map(Result.model_validate, editor.submit()))
    shape = region.shape(SIZE)
    mask = polygon_to_mask(shape, SIZE) if isinstance(shape, Polygon) else shape
    assert (region.main.type, region.labels, region.is_outline) == (tag.lower(), {"Object": "out"}, True)
    assert iou(mask.in_frame(*SIZE), mask_of(GREEN, SIZE)) > 0.85
