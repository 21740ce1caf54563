// With Auto-Accept on, each box or first click is answered on its own and replaced by its region.
// The stock editor keeps only the newest answer, and deletes every prompt when it comes.

import { ask } from "./backend.js";
import { followPrompt } from "./clicks.js";
import { store } from "./editor.js";
import { showMessage } from "./messages.js";
import { NO_REGION, NOTHING_FOUND, removePrompts } from "./prompts.js";
import { editorIds, resultsOf } from "./regions.js";
import { handOverTarget, setTarget, startNextObject } from "./target.js";
import { currentStep, inOneStep } from "./undo.js";

/**
 * @param {Annotation} annotation
 * @param {Region} prompt
 */
export async function acceptAnswer(annotation, prompt) {
  const { id } = prompt;
  startNextObject(annotation);
  setTarget(annotation, id);
  const outcome = replacePrompt(annotation, prompt);
  await followPrompt(annotation, prompt, outcome);
  handOverTarget(annotation, id, (await outcome) ?? "");
}

/**
 * @param {Annotation} annotation
 * @param {Region} prompt
 * @returns {Promise<string | null>} The id of the new region, or of its first part.
 */
async function replacePrompt(annotation, prompt) {
  const { id } = prompt;
  const gesture = currentStep(annotation);
  const result = resultsOf(prompt);
  const results = await ask(annotation, { result }, NO_REGION);

  const now = results && annotation.areas.get(id);
  if (!results || !now) return null;
  // It was moved or relabelled while the backend worked.
  if (JSON.stringify(resultsOf(now)) !== JSON.stringify(result)) return replacePrompt(annotation, now);

  const fresh = results.filter((each) => !annotation.areas.has(editorIds(annotation, [each])[0]));
  const selects = store().settings.selectAfterCreate && annotation.selectedRegions.every((each) => each === now);
  inOneStep(annotation, gesture, () => {
    removePrompts(annotation, [id]);
    annotation.deserializeResults(fresh);
  });

  const region = annotation.areas.get(editorIds(annotation, fresh)[0]);
  if (!region) showMessage(NOTHING_FOUND);
  else if (selects) annotation.selectArea(region);
  return region?.id ?? null;
}
