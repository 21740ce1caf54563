// Checks the editor's internals before the plugin relies on them.

import { OLDEST_LABEL_STUDIO } from "./constants.js";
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

/** Older editors lack a region's `updateOriginOnEdit`, which cannot be looked for before there is a region. */
export function isTooOld() {
  const release = window.APP_SETTINGS?.version?.release;
  return release !== undefined && release.localeCompare(OLDEST_LABEL_STUDIO, "en", { numeric: true }) < 0;
}

/** @param {DataManager} dataManager */
export function checkDataManager(dataManager) {
  expectMembers("dataManager", dataManager, "on off getEventCallbacks");
}

/** @param {Annotation} annotation */
export function checkEditor(annotation) {
  expectMembers(
    "store",
    store(),
    "settings autoAnnotation autoAcceptSuggestions setAutoAnnotation setAutoAcceptSuggestions setFlags hasInterface",
  );
  expectMembers(
    "annotation",
    annotation,
    `areas suggestions regions selectedRegions objects names trackedState submissionStarted $treenode traverseTree
     relationStore deserializeResults deleteRegion acceptSuggestion rejectSuggestion acceptAllSuggestions rejectAllSuggestions
     selectArea unselectAreas unselectStates setIsDrawing isReadOnly validate`,
  );
  const { history } = annotation;
  expectMembers("history", history, "history undoIdx freeze unfreeze safeUnfreeze onUpdate");
  for (const image of imagesOf(annotation)) {
    expectMembers(
      "image",
      image,
      `regs currentImage states activeStates getToolsManager setSkipInteractions fixZoomedCoords zoomOriginalCoords
       canvasToInternalX canvasToInternalY internalToCanvasX internalToCanvasY`,
    );
  }
}
