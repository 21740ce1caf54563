// Connects the plugin to whichever editor is open, and disconnects it for good at the first surprise.

import { useBackend } from "./backend.js";
import { drawOverRegion, notePressOnRegion } from "./boxes.js";
import { takeClick } from "./clicks.js";
import { checkDataManager, checkEditor, checkStoreIsReachable, isTooOld } from "./compatibility.js";
import { OLDEST_LABEL_STUDIO } from "./constants.js";
import { applyDefaults, noteChoice } from "./defaults.js";
import { beginDrag, finishDrag } from "./drags.js";
import { imagesOf, openAnnotation } from "./editor.js";
import { refreshHint } from "./hint.js";
import { underPointer } from "./hits.js";
import { asksForNextHypothesis, nextHypothesis } from "./hypotheses.js";
import { isIdleForWantOfLabel, keepLabel } from "./labels.js";
import { advance, holdUp } from "./lifecycle.js";
import { refreshMarks } from "./marks.js";
import { hideHint, showMessage, showNotice } from "./messages.js";
import { noteChangedPolygons } from "./origins.js";
import { isPointerDown, notePress, noteRelease } from "./pointer.js";
import { announce, followPointer, REST_MS } from "./preparing.js";
import { clearUndoneMasks, isPrompt } from "./regions.js";
import { joinRows } from "./rows.js";
import { findBackend, missingTags } from "./setup.js";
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
      if (!isPrompt(made)) setTarget(annotation, made.id);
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
  refreshMarks(annotation, guard);
  refreshTicks(annotation);
  refreshHint(annotation, nextObject);
});

const announceNow = guard(announce);

const nextObject = guard((annotation) => {
  startNextObject(annotation);
  refresh();
});

/** @param {Annotation} annotation */
function prepare(annotation) {
  checkEditor(annotation);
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
  followPointer(annotation, event);
  beginDrag(annotation, event);
  if (takeClick(annotation, event)) return "taken";
  notePressOnRegion(annotation, event);
  const hit = underPointer(annotation, event);
  if (hit && !hit.shape && isIdleForWantOfLabel(hit.image)) showMessage("Pick a label first.");
}

let restTimer = 0;

const onMove = guard((annotation, /** @type {PointerEvent} */ event) => {
  followPointer(annotation, event);
  drawOverRegion(annotation, event);
  if (event.buttons) setTimeout(announceNow);
  clearTimeout(restTimer);
  restTimer = setTimeout(announceNow, REST_MS + 1);
});

/** @param {PointerEvent} event */
function onRelease(event) {
  guard(followPointer)(event);
  guard(letPointThrough)(event);
  // Deferred, so that the editor closes its own undo step first.
  setTimeout(() => {
    guard(finishDrag)(event);
    noteRelease();
    refresh();
  });
}

const onKey = guard((annotation, /** @type {KeyboardEvent} */ event) => {
  setTimeout(refresh);
  if (event.target instanceof Element && event.target.closest("input, textarea, dialog, [role=dialog]")) return;
  if (asksForNextHypothesis(annotation, event)) return nextHypothesis(annotation);
  if (event.key !== "Escape") return;
  if (activeTarget(annotation)) {
    event.stopPropagation();
    nextObject();
  } else {
    setTarget(annotation, "");
  }
});

addEventListener("pointerdown", onPress, true);
addEventListener("pointermove", onMove, true);
addEventListener("pointerup", onRelease, true);
addEventListener("pointercancel", onRelease, true);
addEventListener("contextmenu", noteRelease, true);
addEventListener("keydown", onKey, true);
setInterval(poll, POLL_MS);
poll();
