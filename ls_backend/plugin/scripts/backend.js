// Talks to the project's backend, through the same Label Studio endpoint that the stock editor uses.

import { openAnnotation, store } from "./editor.js";
import { showMessage } from "./messages.js";
import { pointerReleased } from "./pointer.js";

/** @type {number | null} */
let backendId = null;
let requestsInFlight = 0;

/**
 * @param {string} path
 * @param {RequestInit} [init]
 */
async function callApi(path, init) {
  const response = await fetch(`${window.APP_SETTINGS?.hostname ?? ""}/api/${path}`, init).catch(() => null);
  if (!response) throw new Error("Label Studio cannot be reached.");
  if (!response.ok) throw new Error(`Label Studio answered with status ${response.status}.`);
  return response.json();
}

/**
 * The id of the backend that the editor uses for this project, if that is Polysnap.
 * @param {string | number} projectId
 * @returns {Promise<number | null>}
 */
export async function findBackend(projectId) {
  /** @type {{id: number, is_interactive: boolean, title: string, model_version: string | null}[]} */
  const backends = await callApi(`ml?project=${encodeURIComponent(projectId)}`);
  const backend = backends.find(({ is_interactive }) => is_interactive);
  if (!backend) return null;
  // Label Studio blanks the version of a backend that is down, which is when annotators most need a message.
  return !backend.model_version || /polysnap/i.test(`${backend.title} ${backend.model_version}`) ? backend.id : null;
}

/** @param {number | null} id */
export function useBackend(id) {
  backendId = id;
}

/**
 * Resolves to the backend's results at a moment when no gesture is under way. Resolves to null if the request
 * failed, which the annotator is told, or if the annotation has been left or submitted in the meantime.
 * @param {Annotation} annotation
 * @param {object} context
 * @param {string} consequence The first words of a failure's message.
 * @returns {Promise<Result[] | null>}
 */
export async function ask(annotation, context, consequence) {
  const { submissionStarted } = annotation;
  const isWanted = () =>
    backendId !== null && openAnnotation() === annotation && annotation.submissionStarted === submissionStarted;
  countRequest(+1);
  try {
    const results = await predict(store().task.id, context);
    await pointerReleased();
    return isWanted() ? results : null;
  } catch (error) {
    if (isWanted()) showMessage(`${consequence} ${/** @type {Error} */ (error).message}`);
    return null;
  } finally {
    countRequest(-1);
  }
}

/**
 * Has the backend get ready while the annotator is still looking.
 * @param {ImageTag} image
 * @param {Result[]} result The selected polygon, if there is one.
 */
export function announce({ name, currentImage }, result) {
  // The first prompt meets the same failure, and shows it.
  predict(store().task.id, { prepare: { to_name: name, item_index: currentImage }, result }).catch(() => {});
}

/**
 * @param {number} task
 * @param {object} context
 * @returns {Promise<Result[]>}
 */
async function predict(task, context) {
  const { data, errors } = await callApi(`ml/${backendId}/interactive-annotating`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    // `complete` keeps the backend from looking for more prompts in the draft.
    body: JSON.stringify({ task, context: { ...context, complete: true } }),
  });
  if (errors) {
    console.warn("Polysnap:", errors);
    throw new Error("The Polysnap backend did not answer.");
  }
  if (data?.error) throw new Error(String(data.error));
  if (!Array.isArray(data?.result) || !data.result.every(isResult)) {
    throw new Error("The backend's answer could not be read.");
  }
  return data.result;
}

/** @param {Partial<Result> | null} result */
const isResult = (result) => typeof result?.id === "string" && typeof result.type === "string" && Boolean(result.value);

/**
 * Drives the editor's own spinner.
 * @param {number} change
 */
function countRequest(change) {
  requestsInFlight += change;
  if (openAnnotation()) store().setFlags({ awaitingSuggestions: requestsInFlight > 0 });
}
