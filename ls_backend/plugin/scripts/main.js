// Connects the plugin to whichever editor is open, and disconnects it for good at the first surprise.

import { acceptAnswer } from "./accepting.js";
import { findBackend, useBackend } from "./backend.js";
import { takeClick } from "./clicks.js";
import { checkDataManager, checkEditor, checkStoreIsReachable } from "./compatibility.js";
import { applyDefaults, noteChoice } from "./defaults.js";
import { beginDrag, finishDrag } from "./drags.js";
import { imagesOf, openAnnotation, store } from "./editor.js";
import { refreshMarks } from "./marks.js";
import { hideHint, showHint, showMessage } from "./messages.js";
import { notePress, noteRelease } from "./pointer.js";
import { announceWhatShows } from "./preparing.js";
import { rememberPrompt, removeLeftoverPrompts } from "./prompts.js";
import { clearUndoneMasks, isPrompt } from "./regions.js";
import { joinRows, removeSecondLabels } from "./rows.js";
import { letPointThrough, settleSuggestions, suggestAnswer } from "./suggesting.js";
import { activeTarget, followSelection, setTarget, startNextObject } from "./target.js";

// Label Studio is a single-page app, and does not announce that an editor has opened.
const POLL_MS = 200;
const RETRY_MS = 5000;
const PROMPT_EVENT = "lsf:regionFinishedDrawing";

/** @type {DataManager | undefined} One for each visit to a project. */
let seenManager;
/** @type {(() => void) | null} Set while the plugin is connected. */
let restoreEditor = null;
/** @type {WeakSet<Annotation>} */
const prepared = new WeakSet();
let stopped = false;

/** @param {unknown} error */
function stop(error) {
  if (stopped) return;
  stopped = true;
  console.error("Polysnap:", error);
  showMessage("Polysnap's plugin does not work with this editor, and is off. Boxes and points still work.");
  disconnect();
}

function disconnect() {
  const restore = restoreEditor;
  restoreEditor = null;
  useBackend(null);
  hideHint();
  document.documentElement.removeAttribute("data-polysnap");
  restore?.();
}

/**
 * Makes a listener that runs only on an annotation that the plugin has taken on, and never throws into the editor.
 * @template {unknown[]} Args
 * @param {(annotation: Annotation, ...args: Args) => unknown} listener
 * @returns {(...args: Args) => void}
 */
function guard(listener) {
  return (...args) => {
    try {
      const annotation = restoreEditor && openAnnotation();
      if (!annotation || !prepared.has(annotation)) return;
      const outcome = listener(annotation, ...args);
      if (outcome instanceof Promise) outcome.then(refresh, stop);
    } catch (error) {
      stop(error);
    }
  };
}

/** @param {DataManager} manager */
async function connect(manager) {
  checkDataManager(manager);
  const backend = await findBackend(manager.projectId).catch(() => {
    setTimeout(() => manager === seenManager && connect(manager).catch(stop), RETRY_MS);
    return null;
  });
  if (backend === null || manager !== seenManager || stopped) return;

  const stockListeners = [...manager.getEventCallbacks(PROMPT_EVENT)];
  /** @type {(region: Region, group: Region[]) => void} */
  const onRegionDrawn = (region, group) => {
    if (isPrompt(region)) answerPrompt(region);
    else stockListeners.forEach((listener) => listener(region, group));
  };
  stockListeners.forEach((listener) => manager.off(PROMPT_EVENT, listener));
  manager.on(PROMPT_EVENT, onRegionDrawn);
  manager.on("lsf:entityCreate", guard((annotation, /** @type {Region} */ made) => {
    if (!isPrompt(made)) setTarget(annotation, made.id);
  }));
  manager.on("lsf:beforeSaveAnnotation", guard(removeLeftoverPrompts));
  manager.on("lsf:beforeSaveAnnotation", guard(removeSecondLabels));
  useBackend(backend);
  restoreEditor = () => {
    manager.off(PROMPT_EVENT, onRegionDrawn);
    stockListeners.forEach((listener) => manager.on(PROMPT_EVENT, listener));
  };
  poll();
}

const answerPrompt = guard((annotation, /** @type {Region} */ prompt) => {
  if (annotation.areas.get(prompt.id) !== prompt) return null;
  rememberPrompt(prompt);
  return store().autoAcceptSuggestions ? acceptAnswer(annotation, prompt) : suggestAnswer(annotation, prompt);
});

const refresh = guard((annotation) => {
  noteChoice();
  announceWhatShows(annotation);
  followSelection(annotation);
  settleSuggestions(annotation);
  refreshMarks(annotation, guard);
  const target = activeTarget(annotation);
  const stage = target?.object.stageRef;
  if (!target || !stage) return hideHint();
  const label = target.labelName ? ` (${target.labelName})` : "";
  const name = isPrompt(target) ? "the new object" : `region ${target.region_index}${label}`;
  showHint(`Click adds to ${name}. Alt-click excludes.`, stage.content.getBoundingClientRect(), nextObject);
});

const nextObject = guard((annotation) => {
  startNextObject(annotation);
  refresh();
});

/** @param {Annotation} annotation */
function prepare(annotation) {
  checkEditor(annotation);
  joinRows(annotation);
  if (imagesOf(annotation).length > 0) applyDefaults(annotation);
  annotation.history.onUpdate(guard(clearUndoneMasks));
  prepared.add(annotation);
}

function poll() {
  if (stopped) return;
  try {
    if (window.dataManager !== seenManager) {
      disconnect();
      seenManager = window.dataManager;
      if (seenManager) connect(seenManager).catch(stop);
    }
    checkStoreIsReachable();
    const annotation = restoreEditor && openAnnotation();
    if (annotation && !prepared.has(annotation)) prepare(annotation);
    document.documentElement.toggleAttribute("data-polysnap", Boolean(annotation));
    if (annotation) refresh();
    else hideHint();
  } catch (error) {
    stop(error);
  }
}

/** @param {PointerEvent} event */
function onPress(event) {
  if (event.button !== 0) return;
  notePress();
  poll();
  guard(beginDrag)(event);
  guard(takeClick)(event);
}

/** @param {PointerEvent} event */
function onRelease(event) {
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
  const typing = event.target instanceof Element && event.target.closest("input, textarea, [role=dialog]");
  if (event.key !== "Escape" || typing) return;
  if (activeTarget(annotation)) {
    event.stopPropagation();
    nextObject();
  } else {
    setTarget(annotation, "");
  }
});

addEventListener("pointerdown", onPress, true);
addEventListener("pointerup", onRelease, true);
addEventListener("pointercancel", onRelease, true);
addEventListener("contextmenu", noteRelease, true);
addEventListener("keydown", onKey, true);
setInterval(poll, POLL_MS);
