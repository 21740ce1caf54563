// The bar under the image, which says what a click or a key would do now.

import { regionInHand } from "./answers.js";
import { boxInHand } from "./boxes.js";
import { convertRegion, otherKind } from "./converting.js";
import { dragInHand } from "./drags.js";
import { imagesOf, store } from "./editor.js";
import { acceptFound, discardFound, hasFound, keptIn, reachIn, setReach } from "./found.js";
import { canStep } from "./hypotheses.js";
import { isTaken, KEYS, withKey } from "./keys.js";
import { hideHint, showHint } from "./messages.js";
import { isPrompt } from "./regions.js";
import { cancelSearch, examplesIn, findSimilar, isSearching } from "./similar.js";
import { activeTarget, startNextObject } from "./target.js";

/** @typedef {{sentences: string[], buttons: Record<string, Command>, slider?: Slider}} Hint */

/**
 * @param {Annotation} annotation
 * @param {(command: Command) => () => unknown} asListener
 */
export function refreshHint(annotation, asListener) {
  const { sentences, buttons, slider } =
    gestureHint(annotation) ?? searchHint(annotation, asListener) ?? regionHint(annotation);
  const stage = (activeTarget(annotation)?.object ?? imagesOf(annotation)[0])?.stageRef;
  const listeners = new Map(Object.entries(buttons).map(([label, command]) => [label, asListener(command)]));
  if (!stage || sentences.length + listeners.size === 0) hideHint();
  else showHint(sentences.join(" "), stage.content.getBoundingClientRect(), listeners, slider);
}

/** @type {(annotation: Annotation) => Hint | null} */
const gestureHint = (annotation) =>
  dragInHand(annotation) || boxInHand(annotation) ? { sentences: ["Esc cancels."], buttons: {} } : null;

/** @type {(annotation: Annotation, asListener: (command: Command) => () => unknown) => Hint | null} */
function searchHint(annotation, asListener) {
  if (isSearching(annotation))
    return { sentences: ["Looking for similar objects…"], buttons: { "Cancel (Esc)": cancelSearch } };
  if (!hasFound(annotation)) return null;
  /** @param {number} reach */
  const onSlide = (reach) => asListener((open) => setReach(open, reach))();
  // Padded with figure spaces, so that the slider does not move under the pointer as the count changes.
  const { value, max } = reachIn(annotation);
  const count = String(keptIn(annotation).length).padStart(String(max).length, "\u2007");
  return {
    sentences: ["Click to drop one."],
    slider: { label: "How many suggestions show", value, max, onSlide },
    buttons: {
      [`Accept ${count} (Enter)`]: acceptFound,
      [withKey(annotation, "Again", KEYS.similar)]: findSimilar,
      "Discard (Esc)": discardFound,
    },
  };
}

/** @type {(annotation: Annotation) => Hint} */
function regionHint(annotation) {
  /** @type {Hint} */
  const { sentences, buttons } = { sentences: [], buttons: {} };
  const target = activeTarget(annotation);
  if (target) {
    const label = target.labelName ? ` (${target.labelName})` : "";
    const name = isPrompt(target) ? "the new object" : `region ${target.region_index}${label}`;
    sentences.push(`Click adds to ${name}. Alt-click excludes.`);
    buttons["Next object (Esc)"] = startNextObject;
  }
  if (canStep(annotation) && !isTaken(annotation, KEYS.hypothesis))
    sentences.push(`${KEYS.hypothesis} tries another outline.`);
  if (store().autoAnnotation && !annotation.isReadOnly()) {
    const region = regionInHand(annotation);
    const kind = region && otherKind(region);
    if (kind) buttons[withKey(annotation, `To ${kind}`, KEYS.convert)] = convertRegion;
    if (examplesIn(annotation).length > 0) buttons[withKey(annotation, "Find similar", KEYS.similar)] = findSimilar;
  }
  return { sentences, buttons };
}
