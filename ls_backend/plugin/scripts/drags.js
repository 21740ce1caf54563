// A dragged vertex becomes a pin, and the backend repairs the outline around it.

import { noteAnswer } from "./answers.js";
import { askToReshape } from "./backend.js";
import { store } from "./editor.js";
import { showMessage } from "./messages.js";
import { neighboursOf } from "./neighbours.js";
import { addPin, keepsPins, pinnedIndices } from "./pins.js";
import { hasShapeOf, isPolygon, newShapeFor, reshape, resultsOf, samePoint, verticesOf } from "./regions.js";
import { amendSteps } from "./undo.js";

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
  const edit = { region_id: polygon.cleanId, index, from, pinned: pinnedIndices(polygon) };
  const [result, neighbours] = [resultsOf(polygon), neighboursOf(annotation, [polygon])];
  const contextNow = () => ({ result, vertex_edit: edit, hypothesis: 0, neighbours: neighbours() });
  const answer = await askToReshape(annotation, polygon, contextNow, FAILED);
  if (!answer) return;

  const { region, context, results } = answer;
  const shape = newShapeFor(region, results);
  if (!shape || !keepsPins(context, shape))
    return showMessage(`${FAILED} The backend gave no outline through your pins.`);
  amendSteps(annotation, hasShapeOf(region), () => {
    reshape(region, shape);
    region.updateOriginOnEdit();
  });
  noteAnswer(annotation, region, context);
}
