// The finished regions near a prompt, with which its outline should share borders.

import { NEIGHBOURS } from "./constants.js";
import { isOutline, resultsOf } from "./regions.js";

// In percent of the picture. A box says how far its object goes, and a point does not.
const REACH = { box: 3, point: 25 };
// Masks of large photos would make each request megabytes long.
const RLE_BYTES = 200_000;

/**
 * Returns a function, so that a request that has waited its turn sees the regions that came in the meantime.
 * @param {Annotation} annotation
 * @param {Region[]} subject The prompts, and the region that they refine.
 * @returns {() => Result[]}
 */
export function neighboursOf(annotation, subject) {
  const [{ object, item_index }] = subject;
  const ids = subject.map(({ id }) => id);
  const areas = subject.map(({ bboxCoords, type }) => ({
    bounds: bboxCoords,
    reach: type === "keypointregion" ? REACH.point : REACH.box,
  }));
  return () => {
    let bytes = 0;
    return annotation.regions
      .filter((region) => region.object === object && (region.item_index ?? 0) === (item_index ?? 0))
      .filter((region) => !ids.includes(region.id) && isOutline(region))
      .map((region) => ({ region, bounds: region.bboxCoords }))
      .filter(({ bounds }) => areas.some((area) => gap(area.bounds, bounds) <= area.reach))
      .map(({ region, bounds }) => ({ region, distance: Math.min(...areas.map((area) => gap(area.bounds, bounds))) }))
      .sort((a, b) => a.distance - b.distance)
      .slice(0, NEIGHBOURS)
      .flatMap(({ region }) => shapesOf(region))
      .filter(({ value }) => !value.rle || (bytes += value.rle.length) <= RLE_BYTES);
  };
}

/** @type {WeakMap<RegionSnapshot, Result[]>} */
const shapes = new WeakMap();

/**
 * Kept until the region changes, as brush strokes are drawn at the photo's full size to be encoded.
 * @param {Region} region
 */
function shapesOf(region) {
  const snapshot = region.toJSON();
  const found = shapes.get(snapshot) ?? resultsOf(region).filter(({ type }) => /^(polygon|brush)/.test(type));
  shapes.set(snapshot, found);
  return found;
}

/**
 * A mask has no bounds until the editor has drawn it.
 * @type {(a: Bounds | null, b: Bounds | null) => number}
 */
function gap(a, b) {
  if (!a || !b || !Number.isFinite(a.left + b.left)) return Infinity;
  return Math.hypot(Math.max(a.left - b.right, 0, b.left - a.right), Math.max(a.top - b.bottom, 0, b.top - a.bottom));
}
