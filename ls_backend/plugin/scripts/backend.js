// Talks to the project's backend, through the same Label Studio endpoint that the stock editor uses.

import { openAnnotation, store } from "./editor.js";
import { showMessage } from "./messages.js";
import { isPointerDown, pointerReleased } from "./pointer.js";
import { whileUnchanged } from "./regions.js";

// A request that hangs holds one of the browser's six connections and one of Label Studio's workers,
// and drafts and Submit need those too. Giving up on it early would free the first, but not the second.
const MOST_IN_FLIGHT = 2;
const GIVE_UP_MS = 120_000;
const SLOW_MS = 4000;
const SLOW_SEARCH_MS = 20_000;
const CHECK_MS = 30;

/** @type {number | null} */
let backendId = null;
/** @type {Set<{slowAt: number}>} */
const inFlight = new Set();
/** @type {(() => void)[]} */
const waiting = [];
let unfinished = 0;
let isPreparing = false;
let submissions = 0;

/**
 * @param {string} path
 * @param {RequestInit} [init]
 */
async function callApi(path, init) {
  const url = `${window.APP_SETTINGS?.hostname ?? ""}/api/${path}`;
  const response = await fetch(url, { ...init, signal: AbortSignal.timeout(GIVE_UP_MS) }).catch(() => null);
  if (!response) throw new Error("Label Studio cannot be reached.");
  if (!response.ok) throw new Error(`Label Studio answered with status ${response.status}.`);
  return response.json();
}

/**
 * @param {string} projectId
 * @returns {Promise<{id: number, is_interactive: boolean, title: string, model_version: string | null}[]>}
 */
export const listBackends = (projectId) => callApi(`ml?project=${encodeURIComponent(projectId)}`);

/** @param {number | null} id */
export function useBackend(id) {
  backendId = id;
}

export const isBusy = () => unfinished > 0;

export const isSlow = () => [...inFlight].some(({ slowAt }) => performance.now() > slowAt);

/** For a key that is pressed before the gesture that it is meant for has its answer. */
export async function answersSettled() {
  while (isBusy() || isPointerDown()) await new Promise((resume) => setTimeout(resume, CHECK_MS));
}

export function dropLateAnswers() {
  submissions += 1;
}

/**
 * @param {() => Context | false} contextNow Called when the request's turn comes. False if it is no longer wanted.
 * @param {AbortSignal} [cancelled] After it, nothing waits for the request, though it keeps its connection.
 * @returns {Promise<Outcome>}
 */
export async function ask(contextNow, cancelled) {
  const request = { slowAt: 0 };
  const stopWaiting = () => countRequest(-1);
  countRequest(+1);
  cancelled?.addEventListener("abort", stopWaiting);
  try {
    while (inFlight.size >= MOST_IN_FLIGHT) await new Promise((resume) => waiting.push(() => resume(null)));
    const context = backendId !== null && contextNow();
    if (!context) return null;
    request.slowAt = performance.now() + (context.find_similar ? SLOW_SEARCH_MS : SLOW_MS);
    inFlight.add(request);
    const reply = await predict(context);
    return "results" in reply ? { context, ...reply } : reply;
  } finally {
    inFlight.delete(request);
    waiting.shift()?.();
    cancelled?.removeEventListener("abort", stopWaiting);
    if (!cancelled?.aborted) stopWaiting();
  }
}

/**
 * Asks for a region's new shape, and resolves when no gesture is under way. Resolves to null if the request failed,
 * which the annotator is told, or if the region has been changed, left or submitted in the meantime.
 * @param {Annotation} annotation
 * @param {Region} region
 * @param {() => Context} contextNow
 * @param {string} consequence The first words of a failure's message.
 * @returns {Promise<Answer & {region: Region} | null>}
 */
export async function askToReshape(annotation, region, contextNow, consequence) {
  const [unchanged, submissionsBefore] = [whileUnchanged(annotation, region), submissions];
  const stillWanted = () =>
    backendId !== null && openAnnotation() === annotation && submissions === submissionsBefore && unchanged();
  const outcome = await ask(() => Boolean(stillWanted()) && contextNow());
  await pointerReleased();
  const now = stillWanted();
  if (!outcome || !now) return null;
  if ("results" in outcome) return { ...outcome, region: now };
  showMessage(`${consequence} ${outcome.problem}`);
  return null;
}

/** One preparation at a time, and none while the annotator waits for an answer. */
export const mayPrepare = () => !isPreparing && !isBusy();

/**
 * Has the backend get ready while the annotator is still looking or drawing.
 * @param {ImageTag} image
 * @param {Partial<Context> & {preview?: boolean}} prompt As it stands. No results for the picture alone.
 */
export function prepare({ name, currentImage }, prompt) {
  isPreparing = true;
  return predict({ prepare: { to_name: name, item_index: currentImage }, ...prompt }).finally(
    () => (isPreparing = false),
  );
}

/**
 * @param {object} context
 * @returns {Promise<Reply | Failure>}
 */
async function predict(context) {
  // `complete` keeps the backend from looking for more prompts in the draft.
  const body = JSON.stringify({ task: store().task.id, context: { ...context, complete: true } });
  const init = { method: "POST", headers: { "Content-Type": "application/json" }, body };
  const reply = await callApi(`ml/${backendId}/interactive-annotating`, init).catch((error) => error);
  if (reply instanceof Error) return { kind: "unreachable", problem: reply.message };
  const { data, errors } = reply;
  if (errors) {
    console.warn("Polysnap:", errors);
    return { kind: "unreachable", problem: "The Polysnap backend did not answer." };
  }
  if (data?.error) return { kind: "refused", problem: String(data.error) };
  if (Array.isArray(data?.result) && data.result.every(isResult)) {
    const preview = Array.isArray(data.preview) ? data.preview : undefined;
    return { results: data.result, preview, defaultThreshold: data.default_threshold };
  }
  return { kind: "refused", problem: "The backend's answer could not be read." };
}

/** @param {Partial<Result> | null} result */
const isResult = (result) => typeof result?.id === "string" && typeof result.type === "string" && Boolean(result.value);

/**
 * Drives the editor's own spinner.
 * @param {number} change
 */
function countRequest(change) {
  unfinished += change;
  if (openAnnotation()) store().setFlags({ awaitingSuggestions: unfinished > 0 });
}
