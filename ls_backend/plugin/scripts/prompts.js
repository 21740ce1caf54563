// Keeps prompts out of what is submitted.

import { store } from "./editor.js";
import { isPrompt } from "./regions.js";
import { storedMap } from "./storage.js";
import { inOneStep } from "./undo.js";

export const NO_REGION = "No region made.";
export const NOTHING_FOUND = `${NO_REGION} No object was found there.`;

const PROMPTS_KEPT = 1000;

/**
 * A prompt that was saved in a draft comes back from a reload as an ordinary region.
 * @type {ReturnType<typeof storedMap<boolean>>}
 */
const everPrompts = storedMap("prompts", PROMPTS_KEPT);

/** @param {Region} region */
const keyOf = (region) => `${store().task.id}/${region.cleanId}`;

/** @param {Region} prompt */
export function rememberPrompt(prompt) {
  everPrompts.set(keyOf(prompt), true);
}

/**
 * @param {Annotation} annotation
 * @param {string[]} ids
 */
export function removePrompts(annotation, ids) {
  const { isDrawing } = annotation;
  const prompts = ids.flatMap((id) => annotation.areas.get(id) ?? []);
  for (const prompt of prompts) {
    // The editor's own way to delete a prompt without asking the backend again.
    prompt.setDrawing(true);
    annotation.deleteRegion(prompt);
  }
  // Deleting a region would otherwise end a shape that is half drawn.
  annotation.setIsDrawing(isDrawing);
}

/** @param {Annotation} annotation */
export function removeLeftoverPrompts(annotation) {
  /** @param {Region} region */
  const wasPrompt = (region) => /^(rectangle|keypoint)region$/.test(region.type) && everPrompts.get(keyOf(region));
  const ids = annotation.regions.filter((region) => isPrompt(region) || wasPrompt(region)).map(({ id }) => id);
  inOneStep(annotation, null, () => removePrompts(annotation, ids));
}
