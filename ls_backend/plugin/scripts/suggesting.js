// With Auto-Accept off, each pending object has its own suggestion, and its prompts go when that is settled.

import { ask } from "./backend.js";
import { activePointTool, perAnnotation, underPointer } from "./editor.js";
import { boxOf, sameLabels } from "./grouping.js";
import { showMessage } from "./messages.js";
import { NO_REGION, NOTHING_FOUND, removePrompts } from "./prompts.js";
import { editorIds, isBoxPrompt, isPrompt, resultsOf } from "./regions.js";
import { currentStep, inOneStep } from "./undo.js";

/** @typedef {{promptIds: string[], suggestionIds: string[]}} PendingObject */

/** @type {(annotation: Annotation) => Map<string, PendingObject>} By the id of the object's first prompt. */
const pendingIn = perAnnotation(() => new Map());

/** @type {(annotation: Annotation) => Map<string, Result[]>} By the box's results, as JSON. */
const boxAnswersIn = perAnnotation(() => new Map());

/**
 * @param {Annotation} annotation
 * @param {Region} touched
 */
export async function suggestAnswer(annotation, touched) {
  const pending = pendingIn(annotation);
  const prompts = promptsOfObject(annotation, touched);
  const promptIds = prompts.map(({ id }) => id);
  const earlier = [...pending].filter(([, object]) => object.promptIds.some((id) => promptIds.includes(id)));
  const object = { promptIds, suggestionIds: earlier.flatMap(([, { suggestionIds }]) => suggestionIds) };
  for (const [key] of earlier) pending.delete(key);
  pending.set(promptIds[0], object);

  const results = await resultsFor(annotation, prompts);
  if (!results) return;
  settleSuggestions(annotation);
  if (pending.get(promptIds[0]) !== object || !promptIds.every((id) => annotation.areas.has(id))) return;

  const ids = editorIds(annotation, results);
  for (const id of [...object.suggestionIds, ...ids]) annotation.rejectSuggestion(id);
  annotation.deserializeResults(results, { suggestions: true });
  object.suggestionIds = ids;
  if (ids.length === 0) showMessage(NOTHING_FOUND);
}

/**
 * Points refine what their box alone gave. Sent without it, they would depend on a draft that may be stale.
 * @param {Annotation} annotation
 * @param {Region[]} prompts
 */
async function resultsFor(annotation, prompts) {
  const result = prompts.flatMap(resultsOf);
  const box = prompts.filter(isBoxPrompt).flatMap(resultsOf);
  if (box.length === 0) return ask(annotation, { result }, NO_REGION);

  const boxAnswers = boxAnswersIn(annotation);
  const parts = boxAnswers.get(JSON.stringify(box)) ?? (await ask(annotation, { result: box }, NO_REGION));
  if (!parts?.length) return parts;
  boxAnswers.set(JSON.stringify(box), parts);
  if (prompts.length === 1) return parts;

  const [{ id }] = parts;
  const refine = { region_id: id, result: parts.filter((part) => part.id === id) };
  const refined = await ask(annotation, { result, refine }, NO_REGION);
  return refined && [...refined, ...parts.filter((part) => part.id !== id)];
}

/**
 * Removes the prompts of suggestions that have been accepted or rejected.
 * @param {Annotation} annotation
 */
export function settleSuggestions(annotation) {
  const pending = pendingIn(annotation);
  for (const [key, { promptIds, suggestionIds }] of pending) {
    const settled = suggestionIds.filter((id) => !annotation.suggestions.has(id));
    const accepted = settled.some((id) => annotation.areas.has(id));
    const rejected = settled.length > 0 && settled.length === suggestionIds.length;
    if (!accepted && !rejected) continue;
    pending.delete(key);
    inOneStep(annotation, accepted ? currentStep(annotation) : null, () => removePrompts(annotation, promptIds));
  }
}

/**
 * Has the editor take this click as a point, where it would select the pending box or region under it.
 * @param {Annotation} annotation
 * @param {PointerEvent} event
 */
export function letPointThrough(annotation, event) {
  const hit = underPointer(annotation, event);
  if (!hit?.region || hit.onVertex || !activePointTool(hit.image) || annotation.isLinkingMode) return;
  if (isBoxPrompt(hit.region) || event.altKey) hit.image.setSkipInteractions(true);
}

/**
 * Points that refine no box make one object together.
 * @param {Annotation} annotation
 * @param {Region} touched
 */
function promptsOfObject(annotation, touched) {
  const peers = annotation.regions.filter(
    (region) =>
      isPrompt(region) &&
      region.object === touched.object &&
      region.item_index === touched.item_index &&
      sameLabels(region, touched),
  );
  const picture = touched.currentImageEntity;
  /** @param {Region} prompt */
  const leadOf = (prompt) =>
    isBoxPrompt(prompt) ? prompt : boxOf(prompt, peers.slice(0, peers.indexOf(prompt)).filter(isBoxPrompt), picture);
  return peers.filter((prompt) => leadOf(prompt) === leadOf(touched));
}
