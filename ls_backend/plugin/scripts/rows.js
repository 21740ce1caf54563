// Makes the one row of labels that shows serve every tool. ls_backend/studio/rows.py says why others are folded away.

import { imagesOf } from "./editor.js";

/** @type {WeakSet<object>} Annotations, and even tasks, may share tags and tools. */
const joined = new WeakSet();

/** @param {object} part */
const isNew = (part) => !joined.has(part) && joined.add(part);

/**
 * @param {ConfigNode} node
 * @returns {ConfigNode[]}
 */
function foldedIn(node) {
  const children = [...(node.children ?? [])];
  return node.classname === "polysnap-folded" ? children : children.flatMap(foldedIn);
}

/** @param {ImageTag} image */
export function rowsOf(image) {
  const rows = (image.states() ?? []).filter(({ type }) => type.endsWith("labels"));
  const folded = rows.filter((row) => foldedIn(image.annotation.root).includes(row));
  // Any further row holds other labels, such as attributes.
  return { folded, shown: rows.find((row) => !folded.includes(row)) };
}

/**
 * The row that a tool takes its label from, if that is not the tool's own row on the screen.
 * @param {ImageTag} image
 * @param {Tool | undefined} tool
 */
function rowFor(image, tool) {
  const { folded, shown } = rowsOf(image);
  if (tool?.dynamic && !tool.control.isLabeling) return shown;
  return folded.find((row) => row.name === tool?.control.name);
}

/**
 * @param {Label} label
 * @param {(toggle: () => void) => void} instead
 */
function onPick(label, instead) {
  const toggle = label.toggleSelected;
  if (isNew(label)) Object.defineProperty(label, "toggleSelected", { value: () => instead(toggle) });
}

/** @param {Annotation} annotation */
export function joinRows(annotation) {
  for (const image of imagesOf(annotation)) {
    const { folded, shown } = rowsOf(image);
    if (!shown) continue;
    keepLabelAcrossTools(image.getToolsManager());
    for (const label of shown.tiedChildren) onPick(label, (toggle) => pickShown(image, label, toggle));
    for (const row of folded) {
      for (const label of row.tiedChildren) {
        onPick(label, (toggle) => {
          shown.unselectAll();
          toggle();
          shown.updateFromResult(row.selectedValues());
        });
      }
    }
  }
}

/**
 * The editor drops a label when a tool of another shape is picked.
 * @param {ToolsManager} tools
 */
function keepLabelAcrossTools(tools) {
  if (!isNew(tools)) return;
  const selectTool = tools.selectTool.bind(tools);
  tools.selectTool = (tool, ...rest) => {
    const image = tools.obj?.annotation ? tools.obj : null;
    const shown = image && rowsOf(image).shown;
    const picked = shown?.selectedValues() ?? [];
    selectTool(tool, ...rest);
    const row = image && picked.length > 0 && rowFor(image, tools.findSelectedTool());
    if (row) [shown, row].forEach((each) => each?.updateFromResult(picked));
  };
}

/**
 * @param {ImageTag} image
 * @param {Label} label
 * @param {() => void} toggle What the editor would do.
 */
function pickShown(image, label, toggle) {
  const { folded, shown } = rowsOf(image);
  const selected = [...image.annotation.selectedDrawingRegions, ...image.annotation.selectedRegions];
  const owners = folded.filter((row) => selected.some(({ results }) => results[0].from_name === row));
  for (const row of owners) row.findLabel(label.value)?.toggleSelected();
  if (owners.length > 0) return;

  const tools = image.getToolsManager();
  const tool = tools.findSelectedTool();
  const row = rowFor(image, tool);
  toggle();
  if (!tool || !row) return;
  if (tools.findSelectedTool() !== tool) {
    tools.unselectAll();
    tool.setSelected(true);
  }
  row.updateFromResult(shown?.selectedValues() ?? []);
}

/**
 * The editor also puts the picked label on a region that has one from a folded row, and some exports count both.
 * @param {Annotation} annotation
 */
export function removeSecondLabels(annotation) {
  for (const region of annotation.regions.filter(({ object }) => object.type === "image")) {
    const { folded, shown } = rowsOf(region.object);
    const [own, ...others] = region.results;
    const second = others.find((result) => result.from_name === shown);
    if (second && own.hasValue && folded.includes(own.from_name)) region.removeResult(second);
  }
}
