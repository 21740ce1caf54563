// Checks the editor's internals before the plugin relies on them.

import { imagesOf, store } from "./editor.js";

/**
 * @param {string} what
 * @param {object | null | undefined} object
 * @param {string} members Separated by white space.
 */
function expectMembers(what, object, members) {
  const missing = members.split(/\s+/).find((name) => Reflect.get(object ?? {}, name) === undefined);
  if (missing) throw new TypeError(`${what}.${missing} is missing`);
}

// The editor is on the page a moment before its store can be reached.
const POLLS_BEFORE_GIVING_UP = 15;
let pollsWithoutStore = 0;

/** Call at every poll. */
export function checkStoreIsReachable() {
  const editorShows = /\/projects\/\d+\/data/.test(location.pathname) && document.querySelector(".lsf-editor");
  const editor = window.dataManager?.lsf;
  const reachable = editor?.lsf && "currentAnnotation" in editor;
  pollsWithoutStore = editorShows && !reachable ? pollsWithoutStore + 1 : 0;
  if (pollsWithoutStore > POLLS_BEFORE_GIVING_UP) throw new TypeError("The editor's store was not found");
}

/** @param {DataManager} dataManager */
export function checkDataManager(dataManager) {
  expectMembers("dataManager", dataManager, "projectId on off getEventCallbacks");
}

/** @param {Annotation} annotation */
export function checkEditor(annotation) {
  expectMembers(
    "store",
    store(),
    "settings autoAnnotation autoAcceptSuggestions setAutoAnnotation setAutoAcceptSuggestions setFlags",
  );
  expectMembers(
    "annotation",
    annotation,
    `areas suggestions regions selectedRegions objects submissionStarted $treenode
     deserializeResults deleteRegion rejectSuggestion selectArea unselectAreas setIsDrawing`,
  );
  const { history } = annotation;
  expectMembers("history", history, "history undoIdx isFrozen freeze unfreeze setReplaceNextUndoState onUpdate");
  for (const image of imagesOf(annotation)) {
    expectMembers(
      "image",
      image,
      `regs currentImage activeStates getToolsManager setSkipInteractions fixZoomedCoords zoomOriginalCoords
       canvasToInternalX canvasToInternalY internalToCanvasX internalToCanvasY`,
    );
  }
}
