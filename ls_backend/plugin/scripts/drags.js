// A dragged vertex becomes a pin, and the backend repairs the outline around it.

import { noteAnswer } from "./answers.js";
import { askToReshape } from "./backend.js";
import { inAction, store } from "./editor.js";
import { showMessage } from "./messages.js";
import { neighboursOf } from "./neighbours.js";
import { addPin, keepsPins, pinnedIndices } from "./pins.js";
import { hasShapeOf, isPolygon, newShapeFor, reshape, resultsOf, samePoint, verticesOf } from "./regions.js";
import { amendSteps, forgetGesture } from "./undo.js";

const FAILED = "Outline not updated.";

// In pixels. The two vertices at the end of a bridge are closer than this, and look like one.
const HAIRLINE = 0.05;

/** @type {{annotation: Annotation, id: string, before: Point[], byHand: boolean} | null} */
let grab = null;
let holdsControl = false;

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

/** @param {PointerEvent} event A move or a release. */
export function followDrag(event) {
  holdsControl = asksForNoPrediction(event);
}

/** @typedef {NonNullable<ReturnType<typeof dragInHand>>} Drag */

/**
 * The drag as it stands, once a vertex has moved.
 * @param {Annotation} annotation
 */
export function dragInHand(annotation) {
  const polygon = grab?.annotation === annotation && annotation.areas.get(grab.id);
  if (!grab || !polygon || !isPolygon(polygon)) return null;
  const [{ before }, after] = [grab, verticesOf(polygon)];
  if (after.length !== before.length) return null;
  const [index, ...others] = after.flatMap((vertex, each) => (samePoint(vertex, before[each]) ? [] : [each]));
  if (index === undefined || others.length > 0) return null;
  return { grab, polygon, index, from: before[index], to: after[index], byHand: grab.byHand || holdsControl };
}

/**
 * Puts a held vertex back.
 * @param {Annotation} annotation
 * @returns {boolean} Whether there was one.
 */
export function cancelDrag(annotation) {
  const drag = dragInHand(annotation);
  if (!drag) return false;
  grab = null;
  const { polygon, index, from } = drag;
  inAction(annotation, () => Object.assign(polygon.points[index], { x: from[0], y: from[1] }));
  forgetGesture(annotation);
  polygon.object.stageRef?.findOne((node) => node.isDragging())?.stopDrag();
  return true;
}

/** @param {Annotation} annotation */
export async function finishDrag(annotation) {
  const drag = dragInHand(annotation);
  grab = null;
  if (!drag) return;
  addPin(drag.polygon, drag.to);
  if (!drag.byHand && store().autoAnnotation) await repair(annotation, drag);
}

/**
 * @param {Annotation} annotation
 * @param {Drag} drag
 * @returns {() => Context}
 */
export function dragContext(annotation, { polygon, index, from }) {
  const { naturalWidth, naturalHeight } = polygon.currentImageEntity;
  /** @param {Position} pin One that lay under the dragged vertex goes along with it. */
  const stays = ({ x, y }) => Math.hypot((x - from[0]) * naturalWidth, (y - from[1]) * naturalHeight) / 100 > HAIRLINE;
  const others = pinnedIndices(polygon).filter((pin) => pin !== index && stays(polygon.points[pin]));
  const edit = { region_id: polygon.cleanId, index, from, pinned: [...others, index].sort((a, b) => a - b) };
  const [result, neighbours] = [resultsOf(polygon), neighboursOf(annotation, [polygon])];
  return () => ({ result, vertex_edit: edit, hypothesis: 0, neighbours: neighbours() });
}

/**
 * @param {Annotation} annotation
 * @param {Drag} drag
 */
async function repair(annotation, drag) {
  const answer = await askToReshape(annotation, drag.polygon, dragContext(annotation, drag), FAILED);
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
