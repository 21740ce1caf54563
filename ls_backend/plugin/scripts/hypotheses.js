// One key asks for the model's next reading of the last box, click or drag.

import { noteAnswer, regionInHand, requestBehind } from "./answers.js";
import { askToReshape } from "./backend.js";
import { openAnnotation, perAnnotation } from "./editor.js";
import { showMessage } from "./messages.js";
import { pendingIn } from "./pending.js";
import { keepsPins } from "./pins.js";
import { isShapeOf, newShapeFor, reshape } from "./regions.js";
import { suggestingIn } from "./suggesting.js";
import { inOneStep } from "./undo.js";

const FAILED = "No other outline.";

const stateOf = perAnnotation(() => ({ queue: Promise.resolve() }));

/**
 * The suggestion with the newest prompt.
 * @param {Annotation} annotation
 */
function newestSuggestion(annotation) {
  /** @param {import("./pending.js").Pending} object */
  const age = ({ prompts }) => Math.max(...prompts.map(({ ouid }) => ouid));
  return suggestingIn(annotation)
    .filter(({ answer }) => answer)
    .sort((a, b) => age(a) - age(b))
    .at(-1);
}

/** @param {Annotation} annotation */
export function canStep(annotation) {
  const region = regionInHand(annotation);
  return Boolean(newestSuggestion(annotation) || (region && requestBehind(annotation, region)));
}

/** @param {Annotation} annotation */
export function nextHypothesis(annotation) {
  const state = stateOf(annotation);
  // The key is meant for the prompt that was just drawn, and must not change an older region instead.
  if (pendingIn(annotation).some((object) => ["drawn", "asked"].includes(object.state))) {
    return showMessage(`${FAILED} The last prompt has no answer yet.`);
  }
  const suggestion = newestSuggestion(annotation);
  if (suggestion) Object.assign(suggestion, { state: "drawn", hypothesis: suggestion.hypothesis + 1 });
  // In turn, so that two quick presses go two further.
  else state.queue = state.queue.then(() => step(annotation));
  return state.queue;
}

/** @param {Annotation} annotation */
async function step(annotation) {
  const region = openAnnotation() === annotation ? regionInHand(annotation) : undefined;
  if (!region) return;
  const last = requestBehind(annotation, region);
  if (!last) return showMessage(`${FAILED} This one is not the answer to a box, click or drag of this visit.`);

  const answer = await askToReshape(annotation, region, () => ({ ...last, hypothesis: last.hypothesis + 1 }), FAILED);
  if (!answer) return;
  const shape = newShapeFor(answer.region, answer.results);
  if (shape && keepsPins(last, shape) && !isShapeOf(answer.region, shape)) {
    inOneStep(annotation, () => reshape(answer.region, shape));
  } else {
    showMessage(`${FAILED} The model gave nothing new.`);
  }
  noteAnswer(annotation, answer.region, answer.context);
}
