// While a smart tool is in use the label stays picked. The editor drops it on undo, on Esc, on a new task,
// and when its key is pressed again.

import { activePromptTool, imagesOf, isPromptTool } from "./editor.js";
import { amendWith, markOf, promptsIn } from "./prompts.js";
import { rowsOf } from "./rows.js";

/** @type {string[]} The annotator's own choice, and not what a selected region shows in the row. */
let picked = [];

/** @param {ImageTag} image */
export const labelsShowing = (image) => image.activeStates()?.flatMap((row) => row.selectedValues()) ?? [];

/**
 * The rows that show the label for a prompt of this tag.
 * @param {ImageTag} image
 * @param {ControlTag} control
 */
function rowsFor(image, control) {
  const { folded, shown } = rowsOf(image);
  if (control.isLabeling && !folded.includes(control)) return [control];
  return image.states()?.filter((row) => row === shown || (row.isLabeling && row === control)) ?? [];
}

/**
 * @param {Annotation} annotation
 * @param {string[]} labels
 */
export function pickLabels(annotation, labels) {
  picked = labels;
  annotation.unselectStates();
}

export const hasPickedLabel = () => picked.length > 0;

/** @param {Annotation} annotation */
export function keepLabel(annotation) {
  if (annotation.selectedRegions.length > 0) return;
  for (const image of imagesOf(annotation)) {
    const tool = image.getToolsManager().findSelectedTool();
    const rows = tool && isPromptTool(tool) ? rowsFor(image, tool.control) : [];
    const showing = rows.find((row) => row.isSelected)?.selectedValues() ?? labelsShowing(image);
    if (showing.length > 0) picked = showing;
    for (const row of rows.filter((each) => !each.isSelected)) {
      const labels =
        row.tiedChildren.length === 1 ? row.tiedChildren : picked.flatMap((value) => row.findLabel(value) ?? []);
      for (const label of labels) if (label.canBeUsed()) label.setSelected(true);
    }
    if (tool) clearOtherRows(image, tool, rows);
  }
}

/**
 * The editor puts every picked label on a new region, even one that was left in the row of another tool.
 * @param {ImageTag} image
 * @param {Tool} tool
 * @param {ControlTag[]} ownRows
 */
function clearOtherRows(image, tool, ownRows) {
  const { folded, shown } = rowsOf(image);
  for (const row of image.activeStates() ?? []) {
    const servesAll = row.type === "labels" || (row === shown && folded.length > 0);
    if (servesAll || row === tool.control || ownRows.includes(row)) continue;
    if (isPromptTool(tool) || row.smartonly) row.unselectAll();
  }
}

/** @param {Region} prompt */
export const needsLabel = (prompt) =>
  markOf(prompt)?.role !== "refine" &&
  prompt.labels.length === 0 &&
  rowsFor(prompt.object, prompt.results[0].from_name).some((row) => !row.allowempty && row.tiedChildren.length > 0);

/**
 * A prompt that was drawn with no label takes the next one that is picked.
 * @param {Annotation} annotation
 */
export function labelPrompts(annotation) {
  if (annotation.selectedRegions.length > 0) return;
  for (const prompt of promptsIn(annotation).filter(needsLabel)) {
    const rows = rowsFor(prompt.object, prompt.results[0].from_name).filter((row) => row.isSelected);
    if (rows.length > 0) amendWith(annotation, prompt, () => rows.forEach((row) => prompt.setValue(row)));
  }
}

/**
 * A tool with a row of its own draws nothing until a label of that row is picked.
 * @param {ImageTag} image
 */
export function isIdleForWantOfLabel(image) {
  const control = activePromptTool(image)?.control;
  return Boolean(control?.isLabeling && !control.isSelected) && image.annotation.selectedRegions.length === 0;
}
