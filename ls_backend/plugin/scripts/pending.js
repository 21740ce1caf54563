// Sorts the prompts on the image into the objects that they ask for, and keeps each object's state.

import { perAnnotation } from "./editor.js";
import { boxOf, sameLabels } from "./grouping.js";
import { markOf, promptsIn } from "./prompts.js";
import { fingerprint, isBoxPrompt, regionNamed } from "./regions.js";

/**
 * @typedef {object} Pending One object that is not a region yet, or one click that has not refined its region yet.
 * @property {Role} role
 * @property {Region[]} prompts Its box comes first.
 * @property {string[]} ids Of the prompts. They can still be read once undo has destroyed those.
 * @property {boolean} hasBox
 * @property {string} key All that its answer depends on.
 * @property {"drawn" | "asked" | "answered" | "failed"} state
 * @property {number} hypothesis
 * @property {Answer} [answer] While it is asked again, the answer before.
 * @property {string} [problem] While it is asked again, the failure before.
 * @property {number} [retryAt]
 * @property {"accepted" | "rejected"} [verdict] The annotator's, on a suggestion.
 */

const stateOf = perAnnotation(() => ({ objects: /** @type {Pending[]} */ ([]) }));

/**
 * As `updatePending` last found them.
 * @param {Annotation} annotation
 */
export const pendingIn = (annotation) => stateOf(annotation).objects;

/**
 * An object whose prompts have changed starts anew, and one whose prompts are gone is forgotten with its answer.
 * @param {Annotation} annotation
 */
export function updatePending(annotation) {
  const state = stateOf(annotation);
  state.objects = groupsIn(annotation).map((prompts) => {
    const ids = prompts.map(({ id }) => id);
    const { role, target } = /** @type {Mark} */ (markOf(prompts[0]));
    const refined = regionNamed(annotation, target);
    const key = JSON.stringify([prompts.map(keyOf), refined && fingerprint(refined.toJSON())]);
    const before = state.objects.find((object) => object.ids[0] === ids[0]);
    if (before?.key === key) return Object.assign(before, { prompts });
    // So that a suggestion does not blink at each further point.
    const answer = before?.ids.every((id) => ids.includes(id)) ? before.answer : undefined;
    return { role, prompts, ids, hasBox: isBoxPrompt(prompts[0]), key, state: "drawn", hypothesis: 0, answer };
  });
  return state.objects;
}

/** @param {Region} prompt */
export const keyOf = ({ id, x, y, width, height, rotation, labels }) =>
  JSON.stringify([id, x, y, width, height, rotation, labels]);

/**
 * Only suggestions have several prompts: a box with the points that refine it, or all other points of one label.
 * @param {Annotation} annotation
 */
function groupsIn(annotation) {
  /** @type {Region[][]} */
  const groups = [];
  /** @param {Region} prompt */
  const suggests = (prompt) => markOf(prompt)?.role === "suggest";
  for (const prompt of promptsIn(annotation)) {
    const leads = groups
      .map(([lead]) => lead)
      .filter((lead) => suggests(lead) && lead.object === prompt.object && lead.item_index === prompt.item_index);
    const lead =
      suggests(prompt) &&
      !isBoxPrompt(prompt) &&
      (boxOf(prompt, leads.filter(isBoxPrompt), prompt.currentImageEntity) ??
        leads.find((each) => !isBoxPrompt(each) && sameLabels(each, prompt)));
    const group = groups.find(([first]) => first === lead);
    if (group) group.push(prompt);
    else groups.push([prompt]);
  }
  return groups;
}
