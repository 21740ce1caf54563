// The life of a prompt:
//
//   drawn → asked → answered → accepted: its region takes its place
//             ↑ ↓
//            failed            withdrawn, from any state: undone, deleted, rejected, or nothing was found
//
// The annotation itself says which prompts there are, and `advance` moves each on from where it stands.
// A reload, an undo or a redo therefore needs no code of its own.

import { acceptAnswer, askForObject } from "./accepting.js";
import { ask, isSlow } from "./backend.js";
import { applyClick, askForClick, withdrawStrayClicks } from "./clicks.js";
import { openAnnotation } from "./editor.js";
import { labelPrompts, needsLabel } from "./labels.js";
import { pendingIn, updatePending } from "./pending.js";
import { adoptPrompts, markOf } from "./prompts.js";
import { askForSuggestion, settleSuggestions, showSuggestions, withdrawStrayPoints } from "./suggesting.js";
import { setTarget, startNextObject } from "./target.js";

/** @typedef {import("./pending.js").Pending} Pending */

const RETRY_MS = { unreachable: 3000, refused: 30000 };

/**
 * For each role: how to ask, or null while it must wait, and what an answer leads to at once.
 * @type {Record<Role, {
 *   request(annotation: Annotation, object: Pending, send: Send): Promise<Outcome> | null,
 *   apply?(annotation: Annotation, prompt: Region, answer: Answer): void,
 * }>}
 */
const ROLES = {
  accept: { request: askForObject, apply: acceptAnswer },
  refine: { request: askForClick, apply: applyClick },
  suggest: { request: askForSuggestion },
};

/**
 * Never call from inside one of the editor's actions.
 * @param {Annotation} annotation
 */
export function takeNewPrompts(annotation) {
  for (const prompt of adoptPrompts(annotation)) {
    if (markOf(prompt)?.role === "accept") startNextObject(annotation);
    setTarget(annotation, prompt.id);
  }
}

/**
 * Call while no gesture is under way, and never from inside one of the editor's actions.
 * @param {Annotation} annotation
 * @returns {Promise<void>[]} The requests that it started. Advance again after each.
 */
export function advance(annotation) {
  takeNewPrompts(annotation);
  labelPrompts(annotation);
  withdrawStrayPoints(annotation);

  for (const { role, state, prompts, answer } of updatePending(annotation)) {
    if (state === "answered" && answer) ROLES[role].apply?.(annotation, prompts[0], answer);
  }
  settleSuggestions(annotation);
  withdrawStrayClicks(annotation);

  const due = updatePending(annotation).filter(isDue);
  showSuggestions(annotation);
  return due.flatMap((object) => request(annotation, object) ?? []);
}

/** @param {Pending} object */
const isDue = ({ state, prompts, retryAt = 0 }) =>
  state === "drawn" ? !needsLabel(prompts[0]) : state === "failed" && performance.now() >= retryAt;

/**
 * @param {Annotation} annotation
 * @param {Pending} object
 */
function request(annotation, object) {
  const isWanted = () => openAnnotation() === annotation && pendingIn(annotation).includes(object);
  const outcome = ROLES[object.role].request(annotation, object, (context) => ask(() => isWanted() && context()));
  if (!outcome) return null;
  object.state = "asked";
  return outcome.then((reply) => {
    if (!reply) {
      object.state = "drawn";
    } else if ("results" in reply) {
      Object.assign(object, { state: "answered", answer: reply, problem: undefined });
    } else {
      const retryAt = performance.now() + RETRY_MS[reply.kind];
      Object.assign(object, {
        state: "failed",
        problem: reply.problem,
        retryAt,
        answer: undefined,
        verdict: undefined,
      });
    }
  });
}

/**
 * What keeps prompts from being answered, for as long as it does.
 * @param {Annotation} annotation
 */
export function holdUp(annotation) {
  const objects = pendingIn(annotation);
  if (objects.some(({ prompts }) => needsLabel(prompts[0]))) return "Pick a label for the new object.";
  const problem = objects.find((object) => object.problem)?.problem;
  if (problem) return `${problem} Your prompts are kept, and will be sent again.`;
  return isSlow() ? "The Polysnap backend is slow to answer. You can go on: your prompts are kept." : "";
}
