// Connects the plugin to whichever editor is open, and disconnects it for good at the first surprise.

import { useBackend } from "./backend.js";
import { cancelBox, drawOverRegion, notePressOnRegion } from "./boxes.js";
import { takeClick } from "./clicks.js";
import { checkDataManager, checkEditor, checkStoreIsReachable, isTooOld } from "./compatibility.js";
import { OLDEST_LABEL_STUDIO } from "./constants.js";
import { convertRegion } from "./converting.js";
import { applyDefaults, noteChoice } from "./defaults.js";
import { beginDrag, cancelDrag, finishDrag, followDrag } from "./drags.js";
import { finishPressOnFound, hidePressOnFound, notePressOnFound } from "./dropping.js";
import { imagesOf, openAnnotation, store } from "./editor.js";
import { acceptFound, discardFound, hasFound, undoFound } from "./found.js";
import { refreshHint } from "./hint.js";
import { underPointer } from "./hits.js";
import { nextHypothesis } from "./hypotheses.js";
import { KEYS, ownKey } from "./keys.js";
import { isIdleForWantOfLabel, keepLabel } from "./labels.js";
import { advance, holdUp, takeNewPrompts } from "./lifecycle.js";
import { refreshMarks } from "./marks.js";
import { speedUpMasks } from "./masks.js";
import { hideHint, showMessage, showNotice } from "./messages.js";
import { noteChangedPolygons } from "./origins.js";
import { isPointerDown, notePress, noteRelease } from "./pointer.js";
import { announce, followPointer, REST_MS } from "./preparing.js";
import { hidePreview, retirePreview } from "./previews.js";
import { clearUndoneMasks, isPrompt } from "./regions.js";
import { joinRows } from "./rows.js";
import { findBackend, missingTags } from "./setup.js";
import { cancelSearch, findSimilar, isSearching } from "./similar.js";
import { maySubmit } from "./submitting.js";
import { letPointThrough, takeVerdicts } from "./suggesting.js";
import { activeTarget, followSelection, setTarget, startNextObject, targetLonePrediction } from "./target.js";
import { refreshTicks } from "./ticks.js";

// Label Studio is a single-page app, and does not announce that an editor has opened.
const POLL_MS = 200;
const PROMPT_EVENT = "lsf:regionFinishedDrawing";

/** @type {{project?: string, backend?: ReturnType<typeof findBackend>, missing?: string}} */
let visit = {};
/** @type {DataManager | undefined} One for each visit to a project. */
let seenManager;
/** @type {(() => void) | null} Set while the plugin is connected. */
let restoreEditor = null;
/** @type {WeakSet<Annotation>} */
const prepared = new WeakSet();
/** @type {(() => void) | null} */
let restoreMasks = null;
let stopped = false;

/**
 * @param {unknown} error
 * @param {string} [reason]
 */
function stop(error, reason = "does not work with this editor") {
  if (stopped) return;
  stopped = true;
  console.error("Polysnap:", error);
  showMessage(`Polysnap's plugin ${reason}, and is off. Boxes and points still work.`);
  disconnect();
}

function disconnect() {
  const restore = restoreEditor;
  restoreEditor = null;
  useBackend(null);
  clearPage();
  document.documentElement.removeAttribute("data-polysnap");
  restore?.();
  restoreMasks?.();
  restoreMasks = null;
}

function clearPage() {
  hideHint();
  showNotice("");
  refreshTicks(null);
}

/**
 * Makes a listener that runs only on an annotation that the plugin has taken on, and never throws into the editor.
 * @template {unknown[]} Args
 * @param {(annotation: Annotation, ...args: Args) => unknown} listener
 * @returns {(...args: Args) => unknown}
 */
function guard(listener) {
  return (...args) => {
    try {
      const annotation = restoreEditor && openAnnotation();
      if (!annotation || !prepared.has(annotation)) return;
      const outcome = listener(annotation, ...args);
      return outcome instanceof Promise ? thenRefresh(outcome) : outcome;
    } catch (error) {
      stop(error);
    }
  };
}

/** @param {Promise<unknown>} work */
const thenRefresh = (work) => work.finally(() => void refresh()).catch(stop);

/** @param {DataManager} manager */
async function connect(manager) {
  const backend = await visit.backend;
  if (!backend || manager !== seenManager || stopped) return;
  visit.missing = backend.missing;
  if (backend.id === undefined) return;
  if (isTooOld()) return stop("Label Studio is too old", `needs Label Studio ${OLDEST_LABEL_STUDIO} or later`);
  checkDataManager(manager);

  const stockListeners = [...manager.getEventCallbacks(PROMPT_EVENT)];
  /** @type {(region: Region, group: Region[]) => void} */
  const onRegionDrawn = (region, group) => {
    if (isPrompt(region)) poll();
    else stockListeners.forEach((listener) => listener(region, group));
  };
  stockListeners.forEach((listener) => manager.off(PROMPT_EVENT, listener));
  manager.on(PROMPT_EVENT, onRegionDrawn);
  manager.on(
    "lsf:entityCreate",
    guard((annotation, /** @type {Region} */ made) => {
      // Before any timer. If the editor's autosave came first, the draft would hold an ordinary box or point.
      if (isPrompt(made)) queueMicrotask(guard(takeNewPrompts));
      else setTarget(annotation, made.id);
    }),
  );
  manager.on(
    "lsf:beforeSaveAnnotation",
    guard((annotation) => maySubmit(annotation, refresh)),
  );
  useBackend(backend.id);
  restoreEditor = () => {
    manager.off(PROMPT_EVENT, onRegionDrawn);
    stockListeners.forEach((listener) => manager.on(PROMPT_EVENT, listener));
  };
  poll();
}

/** @type {() => unknown} */
const refresh = guard((annotation) => {
  noteChoice();
  followSelection(annotation);
  if (!isPointerDown() && !annotation.isReadOnly()) {
    keepLabel(annotation);
    noteChangedPolygons(annotation);
    advance(annotation).forEach(thenRefresh);
    showNotice(holdUp(annotation));
  }
  announceNow();
  retirePreview(annotation);
  refreshMarks(annotation, guard);
  refreshTicks(annotation);
  refreshHint(annotation, asListener);
});

const announceNow = guard(announce);

/** @param {Command} command */
const asListener = (command) => () => {
  guard(command)();
  refresh();
};

/** @param {Annotation} annotation */
function prepare(annotation) {
  checkEditor(annotation);
  restoreMasks ??= speedUpMasks();
  joinRows(annotation);
  if (imagesOf(annotation).length > 0) applyDefaults(annotation);
  targetLonePrediction(annotation);
  annotation.history.onUpdate(guard(clearUndoneMasks));
  takeVerdicts(annotation, (name, listener) => {
    const stock = annotation[name];
    /** @param {string} id */
    const action = (id) => (guard(() => listener(id))() ? queueMicrotask(refresh) : stock(id));
    Object.defineProperty(annotation, name, { value: action });
  });
  visit.missing ??= missingTags(annotation);
  prepared.add(annotation);
}

/** Looks for the backend while the editor does, so that the plugin is there for the first gesture. */
function followProject() {
  const project = location.pathname.match(/\/projects\/(\d+)\/data/)?.[1];
  if (project === visit.project) return;
  visit = { project };
  if (project) visit.backend = findBackend(project, () => visit.project === project);
}

function poll() {
  if (stopped) return;
  try {
    followProject();
    if (window.dataManager !== seenManager) {
      disconnect();
      seenManager = window.dataManager;
      if (seenManager) connect(seenManager).catch(stop);
    }
    checkStoreIsReachable();
    const annotation = restoreEditor && openAnnotation();
    if (annotation && !prepared.has(annotation)) prepare(annotation);
    if (visit.missing && openAnnotation()) {
      showMessage(visit.missing);
      visit.missing = "";
    }
    document.documentElement.toggleAttribute("data-polysnap", Boolean(annotation));
    if (annotation) refresh();
    else clearPage();
  } catch (error) {
    stop(error);
  }
}

/** @param {PointerEvent} event */
function onPress(event) {
  if (event.button !== 0) return;
  poll();
  if (guard(startGesture)(event) === "taken") {
    // Cancelling the press also cancels the mouse events that the editor listens to.
    event.preventDefault();
    event.stopPropagation();
  } else {
    notePress();
  }
  refresh();
}

/**
 * @param {Annotation} annotation
 * @param {PointerEvent} event
 */
function startGesture(annotation, event) {
  followPointer(event);
  hidePreview(annotation);
  beginDrag(annotation, event);
  const isOnFound = notePressOnFound(annotation, event);
  if (!isOnFound && takeClick(annotation, event)) return "taken";
  notePressOnRegion(annotation, event, isOnFound);
  const hit = underPointer(annotation, event);
  if (hit && !hit.shape && !isOnFound && isIdleForWantOfLabel(hit.image)) showMessage("Pick a label first.");
}

let restTimer = 0;

const onMove = guard((annotation, /** @type {PointerEvent} */ event) => {
  followPointer(event);
  followDrag(event);
  drawOverRegion(annotation, event);
  if (event.buttons || annotation.isDrawing) setTimeout(announceNow);
  clearTimeout(restTimer);
  restTimer = setTimeout(announceNow, REST_MS + 1);
});

/** @param {PointerEvent} event */
function onRelease(event) {
  followPointer(event);
  followDrag(event);
  guard(letPointThrough)(event);
  guard(finishPressOnFound)(event);
  // Deferred, so that the editor closes its own undo step first.
  setTimeout(() => {
    guard(finishDrag)();
    noteRelease();
    refresh();
  });
}

/** @type {Record<string, Command | undefined>} */
const COMMANDS = { [KEYS.hypothesis]: nextHypothesis, [KEYS.convert]: convertRegion, [KEYS.similar]: findSimilar };

const onKey = guard((annotation, /** @type {KeyboardEvent} */ event) => {
  setTimeout(refresh);
  if (event.target instanceof Element && event.target.closest("input:not([type=range]), textarea, dialog, [role=dialog]")) return;
  hidePreview(annotation);
  if (takeKey(annotation, event)) {
    event.preventDefault();
    event.stopPropagation();
  }
  if (store().autoAnnotation && !annotation.isReadOnly()) return COMMANDS[ownKey(annotation, event)]?.(annotation);
});

/**
 * @param {Annotation} annotation
 * @param {KeyboardEvent} event
 * @returns {boolean} Whether the editor must not see the key.
 */
function takeKey(annotation, { key, ctrlKey, metaKey, shiftKey }) {
  if (key === "Escape") return takeEscape(annotation);
  if (ctrlKey || metaKey) return key === "z" && !shiftKey && (cancelSearch(annotation) || undoFound(annotation));
  const accepts = key === "Enter" && hasFound(annotation) && !isSearching(annotation) && !annotation.isDrawing;
  if (accepts) acceptFound(annotation);
  return accepts;
}

/**
 * @param {Annotation} annotation
 * @returns {boolean} Whether the editor must not see the key.
 */
function takeEscape(annotation) {
  if (cancelDrag(annotation) || cancelBox(annotation) || cancelSearch(annotation)) return true;
  if (hasFound(annotation)) {
    discardFound(annotation);
    return true;
  }
  const hadTarget = Boolean(activeTarget(annotation));
  if (hadTarget) startNextObject(annotation);
  else setTarget(annotation, "");
  return hadTarget;
}

addEventListener("pointerdown", onPress, true);
addEventListener("mousedown", hidePressOnFound, true);
addEventListener("pointermove", onMove, true);
addEventListener("pointerup", onRelease, true);
addEventListener("pointercancel", onRelease, true);
addEventListener("contextmenu", noteRelease, true);
addEventListener("keydown", onKey, true);
setInterval(poll, POLL_MS);
poll();
