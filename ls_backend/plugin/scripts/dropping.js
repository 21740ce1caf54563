// A click on a found suggestion drops it, or brings it back. A drag that starts on one still draws a box.

import { isDrag } from "./boxes.js";
import { foundAt, toggleDropped } from "./found.js";
import { underPointer } from "./hits.js";

/** @type {{press: PointerEvent, suggestion: import("./found.js").Suggestion} | null} */
let held = null;

/**
 * @param {Annotation} annotation
 * @param {PointerEvent} press
 * @returns {boolean} Whether the press is on a suggestion.
 */
export function notePressOnFound(annotation, press) {
  const hit = underPointer(annotation, press);
  const isPlain = !(press.shiftKey || press.ctrlKey || press.metaKey || press.altKey || annotation.isDrawing);
  const suggestion = hit && isPlain && !hit.onVertex && !hit.onHandle && foundAt(annotation, hit);
  held = suggestion ? { press, suggestion } : null;
  return held !== null;
}

/**
 * The editor would take the press as a point, or as a box's first corner.
 * @param {MouseEvent} event
 */
export function hidePressOnFound(event) {
  if (held && event.isTrusted) event.stopPropagation();
}

/**
 * @param {Annotation} annotation
 * @param {PointerEvent} release
 */
export function finishPressOnFound(annotation, release) {
  if (held && release.type === "pointerup" && !isDrag(held.press, release)) toggleDropped(annotation, held.suggestion);
  held = null;
}
