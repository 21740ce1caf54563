// Makes the first box work in a new browser, and otherwise keeps to what the annotator chose.

import { imagesOf, store } from "./editor.js";
import { storedMap } from "./storage.js";

/**
 * The editor's own record of Auto-Annotation does not tell a choice: any project without a backend turns it off.
 * @type {ReturnType<typeof storedMap<boolean>>}
 */
const choices = storedMap("choices", 1);

/** @type {WeakMap<EditorStore, boolean>} */
const lastSeen = new WeakMap();

/** @param {Annotation} annotation */
export function applyDefaults(annotation) {
  const editor = store();
  if (lastSeen.has(editor)) return;
  const autoAnnotation = choices.get("autoAnnotation") ?? true;
  // The tool comes first, as the toolbar reads it once, when Auto-Annotation comes on.
  if (autoAnnotation) imagesOf(annotation).forEach(offerSmartBox);
  editor.setAutoAnnotation(autoAnnotation);
  if (localStorage.getItem("autoAcceptSuggestions") === null) editor.setAutoAcceptSuggestions(true);
  lastSeen.set(editor, editor.autoAnnotation);
}

export function noteChoice() {
  const editor = store();
  if (!lastSeen.has(editor) || lastSeen.get(editor) === editor.autoAnnotation) return;
  lastSeen.set(editor, editor.autoAnnotation);
  choices.set("autoAnnotation", editor.autoAnnotation);
}

/**
 * Every tag has a smart tool by default, but only a `smartOnly` tag is sure not to hold the project's own rectangles.
 * @param {ImageTag} image
 */
function offerSmartBox(image) {
  const tools = image.getToolsManager();
  const box = tools
    .allTools()
    .find(({ fullName, control }) => fullName === "RectangleTool-dynamic" && control.smartonly);
  if (box && !tools.preservedTool) tools.selectTool(box, true);
}
