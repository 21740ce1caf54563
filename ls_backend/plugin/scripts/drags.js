// A dragged vertex becomes a pin, and the backend repairs the outline around it.

import { ask } from "./backend.js";
import { store } from "./editor.js";
import { showMessage } from "./messages.js";
import { addPin, pinnedIndices } from "./pins.js";
import { isPolygon, newShapeFor, reshape, resultsOf, samePoint, verticesOf, whileUnchanged } from "./regions.js";
import { currentStep, inOneStep } from "./undo.js";

const FAILED = "Outline not updated.";

/** @type {{annotation: Annotation, id: string, before: Point[], byHand: boolean} | null} */
let grab = null;

/** @param {PointerEvent} event */
const asksForNoPrediction = (event) => event.ctrlKey || event.metaKey;

/**
 * The editor has no event for a vertex drag, so the polygon is compared at press and at release.
 * @param {Annotation} annotation
 * @param {PointerEvent} event
 */
export function beginDrag(annotation, event) {
  const [polygon, ...others] = annotation.selectedRegions;
  grab =
    polygon && others.length === 0 && isPolygon(polygon)
      ? { annotation, id: polygon.id, before: verticesOf(polygon), byHand: asksForNoPrediction(event) }
      : null;
}

/**
 * @param {Annotation} annotation
 * @param {PointerEvent} event
 */
export async function finishDrag(annotation, event) {
  const released = grab;
  grab = null;
  const polygon = released?.annotation === annotation && annotation.areas.get(released.id);
  if (!released || !polygon) return;

  const { before, byHand } = released;
  const after = verticesOf(polygon);
  if (after.length !== before.length) return;
  const moved = after.flatMap((vertex, index) => (samePoint(vertex, before[index]) ? [] : [index]));
  if (moved.length !== 1) return;

  const [index] = moved;
  addPin(polygon, after[index]);
  if (byHand || asksForNoPrediction(event) || !store().autoAnnotation) return;
  await repair(annotation, polygon, index, before[index]);
}

/**
 * @param {Annotation} annotation
 * @param {Region} polygon
 * @param {number} index
 * @param {Point} from
 */
async function repair(annotation, polygon, index, from) {
  const gesture = currentStep(annotation);
  const unchanged = whileUnchanged(annotation, polygon);
  const vertices = verticesOf(polygon);
  const pinned = pinnedIndices(polygon);
  const context = { result: resultsOf(polygon), vertex_edit: { region_id: polygon.cleanId, index, from, pinned } };

  const results = await ask(annotation, context, FAILED);
  const region = results && unchanged();
  if (!results || !region) return;

  const shape = newShapeFor(region, results);
  const keepsPins = pinned.every((pin) => shape?.value.points?.some((point) => samePoint(point, vertices[pin])));
  if (shape && keepsPins) inOneStep(annotation, gesture, () => reshape(region, shape));
  else showMessage(`${FAILED} The backend gave no outline through your pins.`);
}
