from io import BytesIO

import numpy as np
from PIL import Image

from ls_backend.import_rgbd.files import convert
from ls_backend.protocol.ready_configs import ready_config
from polysnap.geometry.rings import iou
from polysnap.training.rgbd.table_scenes import Solid, plain, render
from support.plugin import answered, open_with_plugin
from support.scripted_backend import mask_of


def test_click_exclude_and_submit_on_objects_that_only_depth_shows(editor, new_project, backend):
    grey = plain(150, 150, 150)
    box, can = (
        Solid("box", (0, 0, 0.03), (0.12, 0.09, 0.03), grey),
        Solid("can", (0, 0.05, 0.12), (0.04, 0.04, 0.06), grey),
    )
    scene = render([box, can], [Solid("box", (0, 0, -0.02), (2, 2, 0.02), grey)])
    photo, depth = BytesIO(), BytesIO()
    Image.fromarray(np.full_like(scene.rgb, 150)).save(photo, "PNG")
    np.save(depth, scene.depth)
    task = vars(convert(("table.png", photo.getvalue()), depth.getvalue(), disparity=False))
    config = ready_config("rgbd").replace("<BrushLabels ", '<BrushLabels model_provider="fcm-eccl" ')
    open_with_plugin(editor, new_project(backend, config, [task]))
    editor.pick_smart_tool("point")
    editor.pick_label("Object")

    for point in [(42, 55), (50, 32)]:
        with answered(editor):
            editor.click(point)
    (both,) = editor.results("brushlabels")
    assert iou(mask_of(both), scene.owner >= 0) > 0.85

    with answered(editor), editor.holding("Alt"):
        editor.click((50, 32))
    (saved,) = editor.submit()
    assert saved["id"] == both["id"]
    assert iou(mask_of(saved), scene.owner == 0) > 0.85
    assert mask_of(saved)[scene.owner == 1].mean() < 0.1
