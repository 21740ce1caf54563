"""Auto-Accept off: prompts stay on the image, and come again with every request."""

from ls_backend import limits
from polysnap import Box, Click
from support.configs import SHARED_LABELS
from support.wire import BLUE, GREEN, RED, box, iou, point, shapes


def test_pending_points_refine_one_object(client, provider):
    assert len(shapes(client.ask(point(RED, "a") + point(GREEN, "b")))) == 1
    assert provider.last_call[1].clicks == (Click(40, 40), Click(100, 60))


def test_points_of_an_accepted_region_do_not_leak_into_the_next(client):
    used = point(RED, "a") + point(BLUE, "b", positive=False)
    accepted = client.ask(used)["result"]
    for saved in ({"draft": used + accepted}, {"annotation": accepted}):
        (next_object,) = shapes(client.ask(used + point(GREEN, "c"), **saved))
        assert iou(next_object, GREEN) == 1
        assert next_object["id"] != accepted[0]["id"]


def test_an_accepted_box_is_not_answered_again(client):
    accepted = client.ask(box(RED, "a"))["result"]
    (result,) = shapes(client.ask(box(RED, "a") + box(GREEN, "b"), draft=box(RED, "a") + accepted))
    assert iou(result, GREEN) > 0.95


def test_points_refine_the_polygon_of_the_box_in_the_draft(client, provider):
    (result,) = shapes(client.ask(point(RED, positive=False), draft=box(RED, "a") + box(BLUE, "b")))
    assert result["type"] == "polygon"
    assert provider.last_call[1].box == Box(20, 20, 40, 40)
    assert provider.last_call[1].clicks == (Click(40, 40, positive=False),)


def test_a_box_is_used_up_with_the_points_that_refined_it(client):
    accepted = client.ask(point(RED), draft=box(RED))["result"]
    assert shapes(client.ask(box(RED), draft=box(RED) + accepted)) == []


def test_points_in_two_boxes_refine_two_objects(client):
    first, second = shapes(client.ask(point(RED, "p") + point(BLUE, "q"), draft=box(RED, "a") + box(BLUE, "b")))
    assert min(iou(first, RED), iou(second, BLUE)) > 0.95


def test_a_stale_draft_never_leads_to_replacing_a_region(client):
    """Each earlier answer may have been accepted and edited since the draft was saved."""
    answers = [
        client.ask(box(RED)),
        client.ask(point(RED, "a"), draft=box(RED)),
        client.ask(point(RED, "a") + point(RED, "b"), draft=box(RED)),
        client.ask(point(RED, "a") + point(RED, "b") + point(RED, "c")),
    ]
    assert len({shapes(answer)[0]["id"] for answer in answers}) == 4


def test_a_new_box_never_replaces_the_region_of_an_earlier_one(client):
    """That region may have been accepted and edited too lately to be in the draft."""
    prompts = [box(RED, "a"), box(GREEN, "b"), box(BLUE, "c")]
    answers = [shapes(client.ask([each for prompt in prompts[:count] for each in prompt])) for count in (1, 2, 3)]
    assert len({result["id"] for answer in answers for result in answer}) == 6
    accepted = answers[-1][:1]
    assert len(shapes(client.ask([each for prompt in prompts for each in prompt], draft=accepted))) == 2


def test_rectangles_that_are_not_this_objects_prompt_are_left_alone(client, provider):
    config = SHARED_LABELS.replace("<Polygon", '<Rectangle name="real" toName="image"/><Polygon')
    for saved in (
        {"draft": box(BLUE)},
        {"draft": box(RED, label="Person")},
        {"draft": box(RED, tag="real")},
        {"draft": box(RED), "annotation": box(RED)},
    ):
        (result,) = shapes(client.ask(point(RED), config, **saved))
        assert (result["type"], provider.last_call[1].box) == ("brush", None)


def test_complete_prompts_take_nothing_from_the_draft(client, provider):
    (result,) = shapes(client.ask(point(RED), draft=box(RED, "failed"), complete=True))
    assert (result["type"], provider.last_call[1].box) == ("brush", None)
    undone = client.ask(box(RED))["result"]
    assert client.ask(box(RED), draft=undone, complete=True)["result"] == undone


def test_only_the_newest_boxes_of_a_crowded_draft_count(client, provider):
    newer = [result for number in range(limits.PROMPTS) for result in box(BLUE, f"b{number}")]
    client.ask(point(RED), draft=box(RED) + newer[2:])
    assert provider.last_call[1].box == Box(20, 20, 40, 40)
    client.ask(point(RED), draft=box(RED) + newer)
    assert provider.last_call[1].box is None


def test_a_point_does_not_refine_a_box_that_was_drawn_after_it(client, provider):
    client.ask(point(RED, "p"), draft=point(RED, "p") + box(RED, "a"))
    assert provider.last_call[1].box is None
