// With a smart tool, a drag that starts on a finished region does not drag that region away,
// and a selected region does not keep a box from being drawn.

import { activePointTool, activePromptTool } from "./editor.js";
import { underPointer } from "./hits.js";
import { keepLabel } from "./labels.js";
import { markOf } from "./prompts.js";

// The distance at which the editor's canvas starts to drag a shape. Short of it, the press is a click that selects.
const DRAG_PIXELS = 3;

/** @type {{press: PointerEvent, image: ImageTag} | null} */
let onRegion = null;

/**
 * @param {Annotation} annotation
 * @param {PointerEvent} press
 */
export function notePressOnRegion(annotation, press) {
  const hit = underPointer(annotation, press);
  // A suggestion is corrected by moving its prompt, and so is a prompt that the annotator has selected.
  const role = hit?.shape && markOf(hit.shape)?.role;
  const moves = role && (role === "suggest" || hit.shape?.inSelection);
  const isInTheWay = hit?.shape || annotation.selectedRegions.length > 0;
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
  // The canvas measures in whole pixels, so it may start one early.
  if (Math.max(Math.abs(move.clientX - clientX), Math.abs(move.clientY - clientY)) <= DRAG_PIXELS - 1) return;
  onRegion = null;
  if (activePointTool(image)) return image.setSkipInteractions(true);
  // With Ctrl held and nothing selected, the editor itself draws over regions.
  annotation.unselectAreas();
  keepLabel(annotation);
  image.stageRef?.content.dispatchEvent(new MouseEvent("mousedown", { clientX, clientY, buttons: 1, ctrlKey: true }));
}
