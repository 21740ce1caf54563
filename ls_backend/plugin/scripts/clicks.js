// With Auto-Accept on, clicks refine the target. The plugin takes them itself, so they never become regions,
// work inside the object, and need no label.

import { ask } from "./backend.js";
import { activePointTool, openAnnotation, perAnnotation, underPointer } from "./editor.js";
import { showMessage } from "./messages.js";
import { isPrompt, newShapeFor, reshape, resultsOf, whileUnchanged } from "./regions.js";
import { activeTarget } from "./target.js";
import { currentStep, inOneStep, isInEffect } from "./undo.js";

const FAILED = "Region not refined.";

/**
 * `step` is the undo step that applied the click; it is absent while the answer is awaited.
 * @typedef {Position & {positive: boolean, regionId: string, step?: UndoStep}} Click
 */

const stateOf = perAnnotation(() => ({
  /** @type {Click[]} */
  clicks: [],
  /** @type {Map<string, Promise<string | null>>} For each prompt, the id of the region that it will become. */
  outcomes: new Map(),
  queue: Promise.resolve(),
}));

/**
 * The clicks on a region that have not been undone, in order.
 * @param {Annotation} annotation
 * @param {Region} region
 */
export function clicksOn(annotation, region) {
  return stateOf(annotation).clicks.filter(
    ({ regionId, step }) => regionId === region.id && (!step || isInEffect(annotation, step)),
  );
}

/**
 * Has clicks that follow a prompt wait for its region. A point prompt counts as that region's first click.
 * @param {Annotation} annotation
 * @param {Region} prompt
 * @param {Promise<string | null>} outcome
 */
export async function followPrompt(annotation, prompt, outcome) {
  const state = stateOf(annotation);
  const first = prompt.type === "keypointregion" && { x: prompt.x, y: prompt.y, positive: !prompt.negative };
  state.outcomes.set(prompt.id, outcome);
  const regionId = await outcome;
  if (regionId && first) state.clicks.unshift({ ...first, regionId, step: currentStep(annotation) });
}

/**
 * Refines the target if this press is a click meant for it, and then hides the press from the editor.
 * @param {Annotation} annotation
 * @param {PointerEvent} event
 */
export async function takeClick(annotation, event) {
  const target = activeTarget(annotation);
  const hit = target && underPointer(annotation, event);
  const tool = target && activePointTool(target.object);
  if (!target || !tool || hit?.image !== target.object || !isMeantFor(target, hit, event)) return;
  // Cancelling the press also cancels the mouse events that the editor listens to.
  event.preventDefault();
  event.stopPropagation();

  const state = stateOf(annotation);
  /** @type {Click} */
  const click = { ...hit.position, positive: !event.altKey, regionId: target.id };
  const outcome = isPrompt(target) ? state.outcomes.get(target.id) : target.id;
  state.clicks.push(click);
  // One at a time, as each click refines the shape that the one before it gave.
  state.queue = state.queue.then(async () => {
    click.regionId = (await outcome) ?? "";
    const region = openAnnotation() === annotation && annotation.areas.get(click.regionId);
    if (region) await refine(annotation, region, click, tool.control);
    if (!click.step) state.clicks.splice(state.clicks.indexOf(click), 1);
  });
  await state.queue;
}

/**
 * @param {Region} target
 * @param {NonNullable<ReturnType<typeof underPointer>>} hit
 * @param {PointerEvent} event
 */
function isMeantFor(target, { position, region, onVertex, onEdge }, event) {
  const onImage = [position.x, position.y].every((percent) => percent >= 0 && percent <= 100);
  // Shift pans.
  if (!onImage || onVertex || event.shiftKey) return false;
  if (event.altKey || event.ctrlKey || event.metaKey) return true;
  // A plain click on an edge inserts a vertex, and one on another region selects it.
  return !onEdge && (!region || region === target);
}

/**
 * @param {Annotation} annotation
 * @param {Region} region
 * @param {Click} click
 * @param {Tool["control"]} pointTag
 */
async function refine(annotation, region, click, pointTag) {
  const unchanged = whileUnchanged(annotation, region);
  const result = resultsOf(region);
  const clicks = [...clicksOn(annotation, region).filter(({ step }) => step), click];
  const context = {
    result: clicks.map((each, index) => asResult(each, index, region.labels, result[0], pointTag)),
    refine: { region_id: region.cleanId, result },
  };

  const results = await ask(annotation, context, FAILED);
  const refined = results && unchanged();
  if (!results || !refined) return;

  const shape = newShapeFor(refined, results);
  if (!shape) return showMessage(`${FAILED} Nothing of the object would be left.`);
  inOneStep(annotation, null, () => reshape(refined, shape));
  click.step = currentStep(annotation);
}

/**
 * A click in the form in which the editor sends a smart point.
 * @param {Click} click
 * @param {number} index
 * @param {string[]} labels
 * @param {Result} regionResult
 * @param {Tool["control"]} pointTag
 * @returns {Result}
 */
function asResult({ x, y, positive }, index, labels, regionResult, pointTag) {
  const { id, to_name, original_width, original_height, image_rotation, item_index } = regionResult;
  const type = pointTag.resultType;
  return {
    ...{ to_name, original_width, original_height, image_rotation, item_index },
    id: `${id}-click-${index}`,
    from_name: pointTag.name,
    type,
    is_positive: positive,
    value: { x, y, labels, ...(type === "keypointlabels" && { keypointlabels: labels }) },
  };
}
