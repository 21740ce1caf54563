// While a vertex is held or a box is drawn, shows the outline that letting go would give.
// A preview is only painted: the annotation and its undo steps know nothing of it.

import { isBusy, prepare } from "./backend.js";
import { boxInHand } from "./boxes.js";
import { dragContext, dragInHand } from "./drags.js";
import { perAnnotation } from "./editor.js";
import { neighboursOf } from "./neighbours.js";
import { ringOutline } from "./outlines.js";
import { isPointerDown } from "./pointer.js";
import { resultsOf } from "./regions.js";

const RETRY_MS = 300;
const LOOKS = { colour: "#fff", fill: 0.15, dashed: true };

/** @typedef {{image: ImageTag, drawing: import("./outlines.js").Drawing}} Preview */

const stateOf = perAnnotation(() => ({ asked: "", shown: /** @type {Preview | null} */ (null) }));

/**
 * `token` is the same for as long as the gesture lasts, and `position` changes with the pointer.
 * @param {Annotation} annotation
 */
function gestureIn(annotation) {
  const drag = dragInHand(annotation);
  if (drag && !drag.byHand) {
    const { polygon, grab, to } = drag;
    return { token: grab, image: polygon.object, position: to, contextNow: () => dragContext(annotation, drag)() };
  }
  const box = boxInHand(annotation);
  if (!box) return null;
  const contextNow = () => ({ result: resultsOf(box), neighbours: neighboursOf(annotation, [box])() });
  return { token: box, image: box.object, position: box.bboxCoords, contextNow };
}

/**
 * Call while no other preparation is in flight. Nothing is queued, so the position that goes out is the newest.
 * @param {Annotation} annotation
 * @returns {Promise<void> | undefined} The request, if the pointer has moved since the last.
 */
export function askForPreview(annotation) {
  const [state, gesture] = [stateOf(annotation), gestureIn(annotation)];
  const position = JSON.stringify(gesture?.position ?? null);
  if (position === state.asked) return;
  state.asked = position;
  if (!gesture) return;
  const { token, image, contextNow } = gesture;
  return prepare(image, { ...contextNow(), preview: true }).then((reply) => {
    if (gestureIn(annotation)?.token !== token) return;
    // A busy backend drops previews, and a pointer that rests would then never get one.
    if ("results" in reply && !reply.preview) setTimeout(() => state.asked === position && (state.asked = ""), RETRY_MS);
    // With no answer, the one before would mislead. Letting go says what is wrong.
    const points = "results" in reply && reply.preview;
    state.shown = points && points.length > 0 ? { image, drawing: { outline: ringOutline(points), ...LOOKS } } : null;
  });
}

/**
 * The last preview stays until the answer takes its place, so that the outline does not blink.
 * @param {Annotation} annotation
 */
export function retirePreview(annotation) {
  const isAwaited = isPointerDown() || isBusy();
  if (!gestureIn(annotation) && (!isAwaited || dragInHand(annotation)?.byHand)) hidePreview(annotation);
}

/** @param {Annotation} annotation */
export function hidePreview(annotation) {
  stateOf(annotation).shown = null;
}

/**
 * @param {Annotation} annotation
 * @param {ImageTag} image
 */
export function previewOn(annotation, image) {
  const { shown } = stateOf(annotation);
  return shown?.image === image ? [shown.drawing] : [];
}
