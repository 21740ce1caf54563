"""Shapes that trouble tools of this kind, from request to reply with the real weights."""

import cv2
import numpy as np
import pytest
import shapely
from PIL import Image

import polysnap
from ls_backend.protocol.ready_configs import ready_config
from polysnap.geometry.bridges import separated
from support.wire import RED, UPLOAD, box, brush_pixels, encoded, iou, mask_of, picture, point, polygon, shapes


@pytest.fixture
def client(new_client):
    return new_client(polysnap.load)


def discs(size, centres, radius):
    rgb = picture(size, objects=[])
    for centre in centres:
        cv2.circle(rgb, centre, radius, (200, 20, 20), cv2.FILLED, cv2.LINE_AA)
    return rgb


def disc_in_percent(size, centre, radius):
    return shapely.transform(shapely.Point(centre).buffer(radius + 0.5), lambda pixels: (pixels + 0.5) * 100 / size)


@pytest.mark.parametrize(
    ("size", "centres", "radius"),
    [
        ((1000, 800), [(500, 400)], 300),
        ((4000, 3000), [(200 + 400 * (n % 10), 300 + 600 * (n // 10)) for n in range(50)], 120),
        ((8000, 6000), [(5000, 4000)], 20),
    ],
    ids=["600 pixels wide", "50 on 12 megapixels", "40 pixels on 48 megapixels"],
)
def test_smooth_objects_get_tens_of_vertices_that_fit(client, uploads, size, centres, radius):
    uploads.files[UPLOAD] = encoded(discs(size, centres, radius), "JPEG", quality=95)
    truths = [disc_in_percent(size, centre, radius) for centre in centres]
    prompts = [result for n, truth in enumerate(truths) for result in box(truth.bounds, f"box{n}", size=size)]
    for result, truth in zip(shapes(client.ask(prompts)), truths, strict=True):
        assert 8 <= len(result["value"]["points"]) < 100
        assert iou(result, truth) > 0.85


@pytest.mark.parametrize(
    "prompts",
    [
        box((5, 90, 5.5, 91)),
        box((0, 80, 100, 81)),
        box((50, 50, 50, 50)),
        box((150, 150, 160, 160)),
        point(RED) + point(RED, "same spot", positive=False),
    ],
    ids=["pixel", "line", "no area", "outside", "contradiction"],
)
def test_degenerate_prompts_give_a_real_polygon_or_nothing(client, uploads, prompts):
    rgb = picture()
    rgb[90, 10] = rgb[80] = 0
    uploads.files[UPLOAD] = encoded(rgb)
    outlines = [
        shapely.Polygon(each["value"]["points"]) for each in shapes(client.ask(prompts, ready_config("polygons")))
    ]
    assert all(each.is_valid and each.area > 0 and shapely.box(0, 0, 100, 100).covers(each) for each in outlines)


def test_an_object_split_by_a_pole_gives_its_two_parts_and_no_speck(client, uploads):
    size, car, pole, speck = (600, 400), (20, 35, 80, 65), (46, 0, 54, 100), (50, 50, 50.5, 50.5)
    rgb = picture(size, [car, pole])
    rgb[mask_of(speck, size)] = rgb[200, 150]
    uploads.files[UPLOAD] = encoded(rgb)
    (region,) = shapes(client.ask(box(car, size=size)))
    parts, holes = separated(np.array(region["value"]["points"]) * size / 100)
    assert len(parts) == 2 and not holes
    assert iou(region, shapely.box(*car).difference(shapely.box(*pole))) > 0.8


def test_the_brush_of_a_ring_keeps_the_hole(client, uploads):
    rgb = discs((400, 400), [(200, 200)], 120)
    cv2.circle(rgb, (200, 200), 60, rgb[0, 0].tolist(), cv2.FILLED)
    uploads.files[UPLOAD] = encoded(rgb)
    pixels = brush_pixels(shapes(client.ask(point((27, 50, 27, 50), size=(400, 400))))[0])
    assert pixels[200, 110] and pixels[200, 290] and not pixels[170:230, 170:230].any()


def test_pixel_formats_give_the_same_outline(client, uploads):
    photo = Image.fromarray(picture())
    files = [encoded(photo.convert(mode)) for mode in ("RGBA", "L", "LA", "P")]
    files += [encoded(photo.convert("CMYK"), "JPEG"), encoded(photo, "WEBP")]
    files.append(encoded(np.asarray(photo.convert("L")).astype(np.uint16) * 16))
    for number, content in enumerate(files):
        uploads.files[f"/data/upload/1/{number}"] = content
        assert iou(shapes(client.ask(box(RED), data={"image": f"/data/upload/1/{number}"}))[0], RED) > 0.85


def test_a_drag_repairs_the_side_beside_it_and_keeps_its_pins_exactly(client):
    ring = [
        [10.1, 20.1],
        [20.1, 20.1],
        [29.9, 20.1],
        [25.1, 40.1],
        [29.9, 59.9],
        [20.1, 59.9],
        [10.1, 59.9],
        [10.1, 40.1],
    ]
    entry = client.ask(
        polygon(ring), vertex_edit={"region_id": "outline", "index": 4, "from": [24, 58], "pinned": [0, 4]}
    )
    points = entry["result"][0]["value"]["points"]
    assert sorted(points[index] for index in entry["pinned"]) == [ring[0], ring[4]]
    assert shapely.Polygon(points).is_valid
    assert iou(entry["result"][0], RED) > 0.95 > iou({"value": {"points": ring}}, RED) + 0.05
