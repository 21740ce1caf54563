// With Auto-Accept off, each pending object has its own suggestion, which the annotator accepts or rejects.

import { addRegion, askForObject, NOTHING_FOUND } from "./accepting.js";
import { activePointTool, inAction, perAnnotation } from "./editor.js";
import { underPointer } from "./hits.js";
import { showMessage } from "./messages.js";
import { neighboursOf } from "./neighbours.js";
import { keyOf, pendingIn } from "./pending.js";
import { removePrompts } from "./prompts.js";
import { isBoxPrompt, isPrompt, resultsOf } from "./regions.js";
import { amendSteps, inOneStep } from "./undo.js";

/** @typedef {import("./pending.js").Pending} Pending */

/** @type {(annotation: Annotation) => Map<string, Result[]>} What each box alone gave, by its key. */
const boxAnswersIn = perAnnotation(() => new Map());

/** @type {WeakMap<Region, Answer>} */
const shownAnswers = new WeakMap();

/** @param {Annotation} annotation */
export const suggestingIn = (annotation) => pendingIn(annotation).filter(({ role }) => role === "suggest");

/**
 * Points refine what their box alone gave.
 * @param {Annotation} annotation
 * @param {Pending} object
 * @param {Send} send
 * @returns {Promise<Outcome>}
 */
export async function askForSuggestion(annotation, { prompts, hypothesis }, send) {
  const [box, ...points] = prompts;
  if (!isBoxPrompt(box)) return askForObject(annotation, { prompts, hypothesis }, send);

  const [boxAnswers, key] = [boxAnswersIn(annotation), keyOf(box)];
  const result = prompts.flatMap(resultsOf);
  const neighbours = neighboursOf(annotation, prompts);
  let outline = boxAnswers.get(key);
  if (!outline || points.length === 0) {
    const outcome = await askForObject(
      annotation,
      { prompts: [box], hypothesis: points.length ? 0 : hypothesis },
      send,
    );
    if (!outcome || !("results" in outcome) || outcome.results.length === 0) return outcome;
    boxAnswers.set(key, (outline = outcome.results));
    if (points.length === 0) return outcome;
  }
  const refine = { region_id: outline[0].id, result: outline };
  return send(() => ({ result, refine, hypothesis, neighbours: neighbours() }));
}

/**
 * Shows each object's answer, and no other.
 * @param {Annotation} annotation
 */
export function showSuggestions(annotation) {
  const missing = new Set(
    suggestingIn(annotation).flatMap(({ answer, verdict }) => (answer && !verdict ? answer : [])),
  );
  for (const suggestion of [...annotation.suggestions.values()]) {
    const answer = shownAnswers.get(suggestion);
    if (answer && !missing.delete(answer)) hide(annotation, suggestion);
  }
  for (const answer of missing) {
    annotation.deserializeResults(answer.results, { suggestions: true });
    const suggestion = [...annotation.suggestions.values()].find(({ cleanId }) => cleanId === answer.results[0].id);
    if (suggestion) shownAnswers.set(suggestion, answer);
  }
}

/** @type {(annotation: Annotation, suggestion: Region) => void} */
const hide = (annotation, { id }) => inAction(annotation, () => annotation.suggestions.delete(id));

/**
 * Takes over the editor's buttons. Its own would give every suggestion the label that is picked at that moment,
 * and delete prompts that have no answer yet.
 * @param {Annotation} annotation
 * @param {(name: Verdicts, listener: (id: string) => boolean) => void} intercept A listener says if it dealt with it.
 */
export function takeVerdicts(annotation, intercept) {
  /** @type {(verdict: Pending["verdict"]) => (id: string) => boolean} */
  const give = (verdict) => (id) => {
    const suggestion = annotation.suggestions.get(id);
    const answer = suggestion && shownAnswers.get(suggestion);
    if (!answer) return false;
    for (const object of suggestingIn(annotation)) if (object.answer === answer) object.verdict = verdict;
    // At once, or the click on a mask's tick would go on to the image and be a new point.
    hide(annotation, suggestion);
    return true;
  };
  /** @type {(name: "acceptSuggestion" | "rejectSuggestion") => () => boolean} */
  const forAll = (name) => () => {
    for (const id of [...annotation.suggestions.keys()]) annotation[name](id);
    // A smart ellipse is left to the editor, which would delete it here.
    const stockPrompts = annotation.regions.filter((region) => region.dynamic && !isPrompt(region));
    inAction(annotation, () => removePrompts(annotation, stockPrompts));
    return true;
  };
  intercept("acceptSuggestion", give("accepted"));
  intercept("rejectSuggestion", give("rejected"));
  intercept("acceptAllSuggestions", forAll("acceptSuggestion"));
  intercept("rejectAllSuggestions", forAll("rejectSuggestion"));
}

/**
 * Carries out the verdicts. One that accepts waits for the answer to the object's newest prompt.
 * @param {Annotation} annotation
 */
export function settleSuggestions(annotation) {
  for (const object of suggestingIn(annotation)) {
    if (object.state !== "answered" || object.answer?.results.length !== 0) continue;
    // The prompts stay, to be moved or added to.
    Object.assign(object, { state: "failed", retryAt: Infinity, answer: undefined, verdict: undefined });
    showMessage(NOTHING_FOUND);
  }
  const settled = suggestingIn(annotation).filter(
    ({ state, verdict }) => verdict === "rejected" || (verdict === "accepted" && state === "answered"),
  );
  if (settled.length === 0) return;
  inOneStep(annotation, () => {
    for (const { prompts, answer, verdict } of settled) {
      removePrompts(annotation, prompts);
      const origin = prompts.length > 1 ? "prediction-changed" : "prediction";
      if (verdict === "accepted" && answer) addRegion(annotation, answer, origin);
    }
  });
}

/**
 * The points that refined a box go with it.
 * @param {Annotation} annotation
 */
export function withdrawStrayPoints(annotation) {
  for (const { ids, hasBox } of suggestingIn(annotation)) {
    const points = ids.flatMap((id) => annotation.areas.get(id) ?? []);
    if (!hasBox || annotation.areas.has(ids[0]) || points.length === 0) continue;
    amendSteps(
      annotation,
      (areas) => !areas[ids[0]],
      () => removePrompts(annotation, points),
    );
  }
}

/**
 * Has the editor take this click as a point, where it would select the pending box or region under it.
 * @param {Annotation} annotation
 * @param {PointerEvent} event
 */
export function letPointThrough(annotation, event) {
  const hit = underPointer(annotation, event);
  if (!hit || hit.onVertex || !activePointTool(hit.image) || annotation.isLinkingMode) return;
  if (event.altKey || (hit.shape && isBoxPrompt(hit.shape))) hit.image.setSkipInteractions(true);
}
