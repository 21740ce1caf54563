// A prompt is a box or point with a mark in its `meta`. The mark is saved with the draft and follows undo,
// so a prompt stays one through a reload and in any browser.

import { store } from "./editor.js";
import { isPrompt } from "./regions.js";
import { amendSteps } from "./undo.js";

const MARK_VERSION = 1;

/** @param {Region} region */
export const markOf = (region) => region.meta?.polysnap_prompt;

/**
 * Call inside an action.
 * @param {Region} prompt
 * @param {Role} role
 * @param {string} [target] The saved id of the region, or of the prompt, that a click refines.
 */
export function mark(prompt, role, target) {
  prompt.meta = { ...prompt.meta, polysnap_prompt: { version: MARK_VERSION, role, negative: prompt.negative, target } };
}

/**
 * In the order in which they were drawn.
 * @param {Annotation} annotation
 */
export const promptsIn = (annotation) => annotation.regions.filter(markOf).sort((a, b) => a.ouid - b.ouid);

/**
 * Marks what a smart tool has just drawn, and returns it. Makes prompts again of what a draft brought back.
 * @param {Annotation} annotation
 */
export function adoptPrompts(annotation) {
  for (const restored of promptsIn(annotation).filter((region) => !region.dynamic)) {
    amendWith(annotation, restored, () => {
      restored.dynamic = true;
      if (markOf(restored)?.negative) restored.negative = true;
    });
  }
  const drawn = annotation.regions.filter((region) => isPrompt(region) && !markOf(region));
  const role = store().autoAcceptSuggestions ? "accept" : "suggest";
  for (const prompt of drawn) amendWith(annotation, prompt, () => mark(prompt, role));
  return drawn;
}

/**
 * Makes `change` part of the gesture that drew the prompt.
 * @param {Annotation} annotation
 * @param {Region} prompt
 * @param {() => void} change
 */
export function amendWith(annotation, { id }, change) {
  amendSteps(annotation, (areas) => areas[id], change);
}

/**
 * @param {Annotation} annotation
 * @param {Region[]} prompts
 */
export function removePrompts(annotation, prompts) {
  const { isDrawing } = annotation;
  for (const prompt of prompts) {
    // The editor's own way to delete a prompt without asking the backend again.
    prompt.setDrawing(true);
    prompt.locked = false;
    annotation.deleteRegion(prompt);
  }
  // Deleting a region would otherwise end a shape that is half drawn.
  annotation.setIsDrawing(isDrawing);
}
