// Pins are the vertices that the annotator placed by hand. They are known by their exact coordinates,
// so they follow insertions, deletions, undo and redo with no bookkeeping.

import { store } from "./editor.js";
import { samePoint, verticesOf } from "./regions.js";
import { storedMap } from "./storage.js";

const REGIONS_KEPT = 1000;
const PINS_KEPT_PER_REGION = 200;

/** @type {ReturnType<typeof storedMap<Point[]>>} */
const placed = storedMap("pins", REGIONS_KEPT);

/** @param {Region} polygon */
const keyOf = (polygon) => `${store().task.id}/${polygon.cleanId}`;

/**
 * @param {Region} polygon
 * @param {Point} point
 */
export function addPin(polygon, point) {
  placed.set(keyOf(polygon), [...(placed.get(keyOf(polygon)) ?? []), point].slice(-PINS_KEPT_PER_REGION));
}

/** @param {Region} polygon */
export function pinnedIndices(polygon) {
  const pins = placed.get(keyOf(polygon)) ?? [];
  return verticesOf(polygon).flatMap((vertex, index) => (pins.some((pin) => samePoint(pin, vertex)) ? [index] : []));
}

/**
 * Whether a new shape goes through all the pins that were sent.
 * @param {Context} context
 * @param {Result} shape
 */
export function keepsPins({ result, vertex_edit }, { value }) {
  const sent = result[0].value.points ?? [];
  return (vertex_edit?.pinned ?? []).every((pin) => value.points?.some((point) => samePoint(point, sent[pin])));
}
