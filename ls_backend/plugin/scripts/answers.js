// Remembers the request behind each shape that the model gave. A shape is known by its exact coordinates,
// so this follows undo and redo with no bookkeeping.

import { perAnnotation } from "./editor.js";
import { fingerprint, isRefinable } from "./regions.js";

/** @type {(annotation: Annotation) => Map<string, Map<string, Context>>} By region, answered last at the end. */
const requestsIn = perAnnotation(() => new Map());

/**
 * @param {Annotation} annotation
 * @param {Region} region With the shape that `context` gave.
 * @param {Context} context
 */
export function noteAnswer(annotation, region, context) {
  const requests = requestsIn(annotation);
  const byShape = requests.get(region.id) ?? new Map();
  requests.delete(region.id);
  requests.set(region.id, byShape.set(fingerprint(region.toJSON()), context));
}

/**
 * Undefined once the shape has been changed by hand.
 * @param {Annotation} annotation
 * @param {Region} region
 */
export const requestBehind = (annotation, region) =>
  requestsIn(annotation).get(region.id)?.get(fingerprint(region.toJSON()));

/**
 * The clicks that gave a region its shape, in order.
 * @param {Annotation} annotation
 * @param {Region} region
 */
export const clicksOn = (annotation, region) =>
  requestBehind(annotation, region)?.result.filter((result) => "is_positive" in result) ?? [];

/**
 * What a key acts on: the selected region, or else the one that was answered last.
 * @param {Annotation} annotation
 */
export function regionInHand(annotation) {
  const [selected, ...others] = annotation.selectedRegions;
  const region = selected ?? [...requestsIn(annotation).keys()].flatMap((id) => annotation.areas.get(id) ?? []).at(-1);
  return region && others.length === 0 && isRefinable(region) ? region : undefined;
}
