// Clicks that refine a finished region. The plugin takes them itself, as the editor would select the region.

import { clicksOn, noteAnswer } from "./answers.js";
import { activePointTool } from "./editor.js";
import { covers, underPointer } from "./hits.js";
import { showMessage } from "./messages.js";
import { neighboursOf } from "./neighbours.js";
import { amendWith, mark, markOf, promptsIn, removePrompts } from "./prompts.js";
import { isBrush, isPrompt, isRefinable, newShapeFor, regionNamed, reshape, resultsOf } from "./regions.js";
import { activeTarget, clicksRefine, setTarget } from "./target.js";
import { inOneStep } from "./undo.js";

const FAILED = "Region not refined.";

/**
 * Makes a prompt of this press if it is a click that refines a region.
 * @param {Annotation} annotation
 * @param {PointerEvent} event
 * @returns {boolean} Whether the editor must not see the press.
 */
export function takeClick(annotation, event) {
  const hit = underPointer(annotation, event);
  const tool = hit && activePointTool(hit.image);
  // Shift pans.
  if (!tool || !hit.onPicture || hit.onVertex || hit.onHandle || event.shiftKey || !clicksRefine(annotation))
    return false;

  const active = activeTarget(annotation);
  let target = active?.object === hit.image ? active : null;
  const under = hit.image.regs.filter((region) => isRefinable(region) && covers(region, hit));
  const other = target && (isPrompt(target) || under.includes(target)) ? undefined : under.at(-1);
  if (event.altKey) {
    target = other ?? target;
  } else if (!event.ctrlKey && !event.metaKey) {
    // A plain click on an edge inserts a vertex, and one on another region selects it.
    if (hit.onEdge || (hit.shape && hit.shape !== target && !isPrompt(hit.shape))) return false;
    if (other && isBrush(other)) {
      annotation.selectArea(other);
      return true;
    }
  }
  if (!target) return false;
  if (target !== active) annotation.selectArea(target);
  setTarget(annotation, target.id);

  const { cleanId } = target;
  const point = { ...hit.position, width: pointWidth(hit.image, tool), dynamic: true, negative: event.altKey };
  inOneStep(annotation, () => mark(tool.createRegion(point, true), "refine", cleanId));
  return true;
}

/** @type {(image: ImageTag, tool: Tool) => number} */
const pointWidth = (image, tool) => image.canvasToInternalX(Number(tool.control.strokewidth));

/** @type {(annotation: Annotation, click: Region) => Region | undefined} */
const targetOf = (annotation, click) => regionNamed(annotation, markOf(click)?.target);

/**
 * One at a time, as each click refines the shape that the one before it gave.
 * @param {Annotation} annotation
 * @param {import("./pending.js").Pending} object
 * @param {Send} send
 */
export function askForClick(annotation, { prompts: [click] }, send) {
  const region = targetOf(annotation, click);
  if (!region || isPrompt(region)) return null;
  if (promptsIn(annotation).find((each) => targetOf(annotation, each) === region) !== click) return null;
  const refine = { region_id: region.cleanId, result: resultsOf(region) };
  const result = [...clicksOn(annotation, region), ...resultsOf(click)];
  const neighbours = neighboursOf(annotation, [region, click]);
  return send(() => ({ result, refine, hypothesis: 0, neighbours: neighbours() }));
}

/**
 * @param {Annotation} annotation
 * @param {Region} click
 * @param {Answer} answer
 */
export function applyClick(annotation, click, { context, results }) {
  const region = targetOf(annotation, click);
  if (!region || region.isReadOnly()) return;
  const shape = newShapeFor(region, results);
  amendWith(annotation, click, () => {
    removePrompts(annotation, [click]);
    if (!shape) return;
    reshape(region, shape);
    region.updateOriginOnEdit();
  });
  if (shape) noteAnswer(annotation, region, context);
  else showMessage(`${FAILED} Nothing of the object would be left.`);
}

/**
 * Clicks go with the region that they were to refine.
 * @param {Annotation} annotation
 */
export function withdrawStrayClicks(annotation) {
  for (const click of promptsIn(annotation).filter((prompt) => markOf(prompt)?.role === "refine")) {
    const region = targetOf(annotation, click);
    if (!region || !(isPrompt(region) || isRefinable(region)))
      amendWith(annotation, click, () => removePrompts(annotation, [click]));
  }
}
