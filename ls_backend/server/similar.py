"""`find_similar`: from the regions that a request names to suggestions for the other objects of their kinds."""

from dataclasses import dataclass, replace

from ls_backend import limits
from ls_backend.protocol.config import RINGS, Kind, LabelConfig
from ls_backend.protocol.other_kind import as_mask
from ls_backend.protocol.region_ids import answer_id
from ls_backend.protocol.regions import Output, Region, Size, regions_in
from ls_backend.protocol.wire import FindSimilar, Result
from ls_backend.server.jobs import Answer, Job, tag_of
from polysnap import Frame, Mask, Polygon, PolysnapError, Provider
from polysnap.abandoning import check_wanted
from polysnap.geometry.warping import pixels_in, window_of
from polysnap.shapes import Shape


@dataclass(frozen=True)
class Search(Job):
    """`sent` is all the outlines on the picture. `kinds` has the ids of each output's examples."""

    kinds: list[tuple[Output, list[str]]]
    counter_examples: tuple[Region, ...]
    threshold: float | None

    def run(self, provider: Provider, frame: Frame) -> Answer:
        from polysnap import similar  # It imports torch, which a backend with only `fcm-eccl` does without.

        shapes = self._shapes((*self.sent, *self.counter_examples), frame.size)
        finished = {region.id: shape for region in self.sent if (shape := shapes[region])}
        masks = [shape for shape in finished.values() if isinstance(shape, Mask)]
        examples = {
            str(number): [finished.pop(each) for each in ids if each in finished]
            for number, (_, ids) in enumerate(self.kinds)
        }
        refused = [shape for region in self.counter_examples if (shape := shapes[region])]
        threshold = similar.THRESHOLD if self.threshold is None else self.threshold
        found = similar.find_kinds(frame, examples, provider, finished.values(), refused, threshold, self.tag.options)
        results = []
        for number, polygon in found:
            check_wanted()
            output = self.kinds[int(number)][0]
            if shape := polygon if output.tag.kind in RINGS else _mask_beside(polygon, masks, frame.size):
                results += output.results(answer_id(f"{output.place} {polygon.points.tolist()}"), [shape], frame.size)
        return Answer(results, default_threshold=similar.THRESHOLD)

    def _shapes(self, regions: tuple[Region, ...], size: Size) -> dict[Region, Shape | None]:
        shapes, vertices, pixels = {}, 0, 0
        for region in regions:
            check_wanted()
            shape = shapes[region] = region.shape(size)
            vertices += len(shape.points) if isinstance(shape, Polygon) else 0
            pixels += shape.pixels.size if isinstance(shape, Mask) else 0
            pixels += size[0] * size[1] // 10 if region.kind is Kind.BITMASK else 0  # It is decoded whole.
            if vertices > limits.SIMILAR_VERTICES or pixels > limits.SIMILAR_PIXELS:
                raise PolysnapError("The picture's regions are too many and too large to find similar ones.")
        return shapes


def _mask_beside(polygon: Polygon, masks: list[Mask], size: Size) -> Mask | None:
    """The search knew the finished masks only by their traced outlines, which may be a pixel off."""
    if (mask := as_mask(polygon, size)) is None:
        return None
    pixels, window = mask.pixels, window_of(mask)
    for other in masks:
        taken = pixels_in(other, window)
        if (pixels & taken).sum() < pixels.sum() / 2:  # Or else it is a part of that region, as the examples are.
            pixels = pixels & ~taken
    return replace(mask, pixels=pixels) if pixels.any() else None


def similar_jobs(asked: FindSimilar, results: list[Result], config: LabelConfig) -> list[Job]:
    """One for each picture that has examples. Examples with the same tag and labels are of one kind."""
    outlines = {each.id: each for each in regions_in(results) if each.is_outline}
    refused = [each for each in regions_in(asked.counter_examples) if each.is_outline]
    if sum(each.mask_bytes for each in (*outlines.values(), *refused)) > 2 * limits.RLE_BYTES:
        raise PolysnapError("The picture's masks are too many and too large to find similar ones.")
    by_kind: dict[object, tuple[Output, list[str]]] = {}
    for region_id in dict.fromkeys(asked.region_ids):
        if (region := outlines.get(region_id)) is None:
            raise PolysnapError(f"The request holds no finished polygon or mask with the id {region_id[:40]!r}.")
        tag = tag_of(region, config)
        output = Output.labelled(config, tag, region.place, region.labels)
        output = replace(output, image_rotation=region.main.image_rotation or 0)
        by_kind.setdefault((region.place, tag, frozenset(region.labels)), (output, []))[1].append(region_id)
    if len(by_kind) > limits.SIMILAR_KINDS:
        raise PolysnapError(f"The examples have over {limits.SIMILAR_KINDS} labels. Select fewer.")
    jobs: list[Job] = []
    for place in dict.fromkeys(output.place for output, _ in by_kind.values()):
        kinds = [each for each in by_kind.values() if each[0].place == place]
        sent, counter = (tuple(each for each in found if each.place == place) for found in (outlines.values(), refused))
        jobs.append(Search(kinds[0][0].tag, place, sent, kinds, counter, asked.threshold))
    return jobs
