// With Auto-Accept on, each box or first click is answered on its own and replaced by its region.
// The stock editor keeps only the newest answer, and deletes every prompt when it comes.

import { noteAnswer } from "./answers.js";
import { store } from "./editor.js";
import { showMessage } from "./messages.js";
import { neighboursOf } from "./neighbours.js";
import { amendWith, mark, markOf, promptsIn, removePrompts } from "./prompts.js";
import { regionNamed, resultsOf } from "./regions.js";
import { handOverTarget } from "./target.js";

export const NOTHING_FOUND = "No region made. No object was found there.";

/**
 * @param {Annotation} annotation
 * @param {Pick<import("./pending.js").Pending, "prompts" | "hypothesis">} object
 * @param {Send} send
 */
export function askForObject(annotation, { prompts, hypothesis }, send) {
  const result = prompts.flatMap(resultsOf);
  const neighbours = neighboursOf(annotation, prompts);
  return send(() => ({ result, hypothesis, neighbours: neighbours() }));
}

/**
 * @param {Annotation} annotation
 * @param {Region} prompt
 * @param {Answer} answer
 */
export function acceptAnswer(annotation, prompt, answer) {
  const { id, cleanId } = prompt;
  const selects = store().settings.selectAfterCreate && annotation.selectedRegions.every((each) => each === prompt);
  amendWith(annotation, prompt, () => {
    removePrompts(annotation, [prompt]);
    const region = addRegion(annotation, answer, "prediction");
    for (const click of promptsIn(annotation)) {
      if (region && markOf(click)?.target === cleanId) mark(click, "refine", region.cleanId);
    }
  });
  const region = regionNamed(annotation, answer.results[0]?.id);
  handOverTarget(annotation, id, region?.id ?? "");
  if (!region) showMessage(NOTHING_FOUND);
  else if (selects) annotation.selectArea(region);
}

/**
 * @param {Annotation} annotation
 * @param {Answer} answer
 * @param {Origin} origin
 */
export function addRegion(annotation, answer, origin) {
  const fresh = answer.results.filter(({ id }) => !regionNamed(annotation, id));
  annotation.deserializeResults(fresh.map((result) => ({ ...result, origin })));
  const region = regionNamed(annotation, fresh[0]?.id);
  if (region) noteAnswer(annotation, region, answer.context);
  return region;
}
