// Tells the backend what is about to be asked: the picture that shows, the polygon that is selected, and the point
// that rests. Nothing is queued, so whatever goes out is the newest.

import { clicksOn } from "./answers.js";
import { mayPrepare, prepare } from "./backend.js";
import { activePointTool, imagesOf, store } from "./editor.js";
import { underPointer } from "./hits.js";
import { showMessage } from "./messages.js";
import { askForPreview } from "./previews.js";
import { isPolygon, isPrompt, resultsOf } from "./regions.js";
import { activeTarget } from "./target.js";

/** How long the smart point must stay still. */
export const REST_MS = 120;

/** @type {Map<string, string>} What was last sent of each kind. Not by annotation, as a task has several. */
const sent = new Map();
/** @type {{event: PointerEvent, at: number} | null} */
let hover = null;

/** @param {PointerEvent} event A press, a move or a release. */
export function followPointer(event) {
  hover = event.type === "pointermove" && !event.buttons ? { event, at: performance.now() } : null;
}

/** @type {(kind: string, key: string) => boolean} */
function isNew(kind, key) {
  const last = sent.get(kind);
  sent.set(kind, key);
  return last !== key;
}

/**
 * @param {Annotation} annotation
 * @returns {Promise<unknown> | undefined} The request, if it sent one.
 */
export function announce(annotation) {
  if (!store().autoAnnotation || !mayPrepare()) return;
  for (const image of imagesOf(annotation)) {
    if (isNew(`picture ${image.name}`, `${store().task.id}/${image.currentImage}`)) return announcePicture(image);
  }
  const preview = askForPreview(annotation);
  if (preview) return preview;
  const [region, ...others] = annotation.selectedRegions;
  if (region && others.length === 0 && isPolygon(region) && isNew("selection", region.id))
    return prepare(region.object, { result: resultsOf(region) });
  return announcePoint(annotation);
}

/**
 * Label Studio only logs why a task has no prediction, so this reply is the annotator's way to learn of it.
 * @param {ImageTag} image
 */
async function announcePicture(image) {
  const task = store().task.id;
  const reply = await prepare(image, { result: [] });
  if ("problem" in reply && reply.kind === "refused" && store()?.task?.id === task)
    showMessage(`Polysnap: ${reply.problem}`);
}

/** @param {Annotation} annotation */
function announcePoint(annotation) {
  if (!hover || performance.now() - hover.at < REST_MS) return;
  const { event } = hover;
  hover = null;
  const hit = underPointer(annotation, event);
  const tool = hit?.onPicture && activePointTool(hit.image);
  const target = activeTarget(annotation);
  // Brush strokes would have to be drawn at the photo's full size first.
  if (!tool || (target && (isPrompt(target) || target.touches?.length))) return;

  const { image, position } = hit;
  const { naturalWidth, naturalHeight } = image.currentImageEntity;
  const point = {
    ...{ id: "pointer", type: tool.control.resultType, from_name: tool.control.name, to_name: image.name },
    ...{
      original_width: naturalWidth,
      original_height: naturalHeight,
      item_index: image.multiImage ? image.currentImage : undefined,
    },
    is_positive: !event.altKey,
    value: position,
  };
  if (target?.object !== image) return prepare(image, { result: [point] });
  const refine = { region_id: target.cleanId, result: resultsOf(target) };
  return prepare(image, { result: [...clicksOn(annotation, target), point], refine });
}
