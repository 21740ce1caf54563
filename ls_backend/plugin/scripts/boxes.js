// Drawing a smart box. A drag that starts on a finished region does not drag that region away,
// and a selected region does not keep a box from being drawn.

import { activePointTool, activePromptTool, imagesOf } from "./editor.js";
import { underPointer } from "./hits.js";
import { keepLabel } from "./labels.js";
import { markOf } from "./prompts.js";
import { forgetGesture } from "./undo.js";

// The distance at which the editor's canvas starts to drag a shape. Short of it, the press is a click that selects.
const DRAG_PIXELS = 3;

/** @type {{press: PointerEvent, image: ImageTag} | null} */
let onRegion = null;

/**
 * The canvas measures in whole pixels, so it may start one early.
 * @type {(press: PointerEvent, later: PointerEvent) => boolean}
 */
export const isDrag = (press, later) =>
  Math.max(Math.abs(later.clientX - press.clientX), Math.abs(later.clientY - press.clientY)) > DRAG_PIXELS - 1;

/**
 * @param {Annotation} annotation
 * @param {PointerEvent} press
 * @param {boolean} isOnFound
 */
export function notePressOnRegion(annotation, press, isOnFound) {
  const hit = underPointer(annotation, press);
  // A suggestion is corrected by moving its prompt, and so is a prompt that the annotator has selected.
  const role = hit?.shape && markOf(hit.shape)?.role;
  const moves = role && (role === "suggest" || hit.shape?.inSelection);
  const isInTheWay = isOnFound || hit?.shape || annotation.selectedRegions.length > 0;
  const holds =
    hit && isInTheWay && !(hit.onVertex || hit.onHandle || moves || press.shiftKey) && activePromptTool(hit.image);
  onRegion = holds ? { press, image: hit.image } : null;
}

/**
 * @param {Annotation} annotation
 * @param {PointerEvent} move
 */
export function drawOverRegion(annotation, move) {
  if (!move.buttons) onRegion = null;
  if (!onRegion) return;
  const { press, image } = onRegion;
  const { clientX, clientY } = press;
  if (!isDrag(press, move)) return;
  onRegion = null;
  if (activePointTool(image)) return image.setSkipInteractions(true);
  // With Ctrl held and nothing selected, the editor itself draws over regions.
  annotation.unselectAreas();
  keepLabel(annotation);
  image.stageRef?.content.dispatchEvent(new MouseEvent("mousedown", { clientX, clientY, buttons: 1, ctrlKey: true }));
}

/**
 * The smart box that is being drawn.
 * @param {Annotation} annotation
 */
export const boxInHand = (annotation) =>
  imagesOf(annotation).find((image) => image.drawingRegion && activePromptTool(image))?.drawingRegion;

/**
 * @param {Annotation} annotation
 * @returns {boolean} Whether there was a box to cancel.
 */
export function cancelBox(annotation) {
  const box = boxInHand(annotation);
  if (!box) return false;
  // The tool throws away a box that is too small.
  box.setPositionInternal(box.x, box.y, 0, 0, 0);
  forgetGesture(annotation);
  activePromptTool(box.object)?.finishDrawing();
  return true;
}
