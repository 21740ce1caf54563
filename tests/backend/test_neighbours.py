"""Which finished regions reach the provider with a prompt."""

import numpy as np
import pytest

from ls_backend import limits
from support.wire import BLUE, GREEN, RED, box, brush, mask_of, outline, point, polygon, shapes

BESIDE_RED = 30, 20, 38, 60


@pytest.fixture
def neighbours(client, provider):
    def ask(*arguments, **options):
        shapes(client.ask(*arguments, **options))
        return provider.last_call[1].neighbours

    return ask


def test_sent_polygons_and_masks_reach_the_provider_in_pixels(neighbours):
    elsewhere = outline(RED, "elsewhere", item_index=1)
    ring, mask = neighbours(box(RED), neighbours=outline(GREEN) + brush(BLUE) + box(BLUE, "real") + elsewhere)
    assert ring.points.tolist() == [[80, 30], [120, 30], [120, 90], [80, 90]]
    assert np.array_equal(mask.in_frame(200, 100), mask_of(BLUE))


def test_a_refined_region_is_not_its_own_neighbour(neighbours):
    refine = {"region_id": "outline", "result": outline(RED)}
    (other,) = neighbours(point(RED), refine=refine, neighbours=outline(RED) + outline(GREEN, "other"))
    assert other.points[0].tolist() == [80, 30]


def test_too_many_are_refused(client):
    crowd = [result for number in range(limits.NEIGHBOURS + 1) for result in outline(GREEN, str(number))]
    assert "over 24 neighbours" in client.ask(box(RED), neighbours=crowd)["error"]
    assert shapes(client.ask(box(RED), neighbours=crowd[2:]))


def test_masks_past_the_limit_of_one_are_not_decoded(neighbours, monkeypatch):
    monkeypatch.setattr(limits, "RLE_BYTES", len(brush(BLUE)[0]["value"]["rle"]))
    assert len(neighbours(box(RED), neighbours=[each for id in "abcd" for each in brush(BLUE, id)])) == 2


def test_an_object_of_the_same_request_is_a_neighbour_of_later_ones(neighbours):
    (green,) = neighbours(box(GREEN, "a") + box((61, 10, 99, 50), "b"), complete=True)
    assert green.points.min(0) == pytest.approx((80, 30), abs=1)


def test_without_the_plugin_the_drafts_near_polygons_count(neighbours):
    broken = polygon([[1, 1]], "broken")
    draft = outline(BESIDE_RED, "near") + outline(BLUE, "far") + outline(RED, "just deleted") + broken
    assert [each.points[0].tolist() for each in neighbours(box(RED), draft=draft)] == [[60, 20]]
    assert [each.points[0].tolist() for each in neighbours(point(RED), draft=draft)] == [[60, 20], [140, 10]]
    assert neighbours(box(RED), draft=draft, complete=True) == neighbours(box(RED), draft=draft, neighbours=[]) == ()
    assert neighbours(box(RED), annotation=draft) == ()
