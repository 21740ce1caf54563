// The line under the image that says what a click or a key would do now.

import { imagesOf } from "./editor.js";
import { canStep, HYPOTHESIS_KEY, isTaken } from "./hypotheses.js";
import { hideHint, showHint } from "./messages.js";
import { isPrompt } from "./regions.js";
import { activeTarget } from "./target.js";

/**
 * @param {Annotation} annotation
 * @param {() => void} onNextObject
 */
export function refreshHint(annotation, onNextObject) {
  const target = activeTarget(annotation);
  const sentences = [];
  if (target) {
    const label = target.labelName ? ` (${target.labelName})` : "";
    const name = isPrompt(target) ? "the new object" : `region ${target.region_index}${label}`;
    sentences.push(`Click adds to ${name}. Alt-click excludes.`);
  }
  if (canStep(annotation) && !isTaken(annotation)) sentences.push(`${HYPOTHESIS_KEY} tries another outline.`);
  const stage = (target?.object ?? imagesOf(annotation)[0])?.stageRef;
  if (!stage || sentences.length === 0) hideHint();
  else showHint(sentences.join(" "), stage.content.getBoundingClientRect(), target && onNextObject);
}
