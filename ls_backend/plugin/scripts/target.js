// The target is the object that a click refines: the region that was last selected or made.
// While a new object's answer is awaited, its prompt stands in for it.

import { activePointTool, imagesOf, perAnnotation, store } from "./editor.js";
import { hasPickedLabel, labelsShowing, pickLabels } from "./labels.js";
import { markOf, promptsIn } from "./prompts.js";
import { isPrompt, isRefinable } from "./regions.js";

const stateOf = perAnnotation(() => ({ targetId: "", selection: "", hadPointTool: false }));

/**
 * @param {Annotation} annotation
 * @param {string} id
 */
export function setTarget(annotation, id) {
  stateOf(annotation).targetId = id;
}

/**
 * Has no effect if the annotator has already moved on from the prompt.
 * @param {Annotation} annotation
 * @param {string} promptId
 * @param {string} regionId
 */
export function handOverTarget(annotation, promptId, regionId) {
  if (stateOf(annotation).targetId === promptId) setTarget(annotation, regionId);
}

/**
 * Leaves the label active, unlike the editor's own Escape.
 * @param {Annotation} annotation
 */
export function startNextObject(annotation) {
  annotation.unselectAreas();
  Object.assign(stateOf(annotation), { targetId: "", selection: "" });
}

/** @param {Annotation} annotation */
export function followSelection(annotation) {
  const state = stateOf(annotation);
  const selected = annotation.selectedRegions.filter((region) => !isPrompt(region));
  const selection = selected.map(({ id }) => id).join();
  const hasPointTool = imagesOf(annotation).some(activePointTool);
  // Picking the point tool unselects the very region that the annotator is about to refine.
  const unselectedByTool = !selection && hasPointTool && !state.hadPointTool;
  if (selection !== state.selection && !unselectedByTool) state.targetId = selected.length === 1 ? selection : "";
  Object.assign(state, { selection, hadPointTool: hasPointTool });
}

/**
 * A task that opens on one predicted region, as with `model_nearest`, is there to have that region corrected.
 * @param {Annotation} annotation
 */
export function targetLonePrediction(annotation) {
  const [region, ...others] = imagesOf(annotation).flatMap((image) => image.regs);
  if (!annotation.parent_prediction || annotation.exists || !region || others.length > 0 || !isRefinable(region))
    return;
  setTarget(annotation, region.id);
  if (activePointTool(region.object) || !hasPickedLabel()) pickLabels(annotation, region.labels);
}

/**
 * While there are suggestions, a click is a point that adds to one.
 * @param {Annotation} annotation
 */
export const clicksRefine = (annotation) =>
  store().autoAnnotation &&
  !annotation.isLinkingMode &&
  !annotation.isReadOnly() &&
  !promptsIn(annotation).some((prompt) => markOf(prompt)?.role === "suggest");

/**
 * The region or prompt that a click would refine right now.
 * @param {Annotation} annotation
 */
export function activeTarget(annotation) {
  const region = annotation.areas.get(stateOf(annotation).targetId);
  if (!region || !clicksRefine(annotation) || !(isRefinable(region) || isPrompt(region))) return null;
  const image = region.object;
  const sameLabel = labelsShowing(image).every((label) => region.labels.includes(label));
  return sameLabel && activePointTool(image) && image.regs.includes(region) ? region : null;
}
