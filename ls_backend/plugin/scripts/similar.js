// One key asks for all other objects like the selected regions. found.js holds the answer.

import { answersSettled, ask } from "./backend.js";
import { imagesOf, openAnnotation, perAnnotation } from "./editor.js";
import { discardFound, droppedIn, offerFound } from "./found.js";
import { sameLabels } from "./grouping.js";
import { showMessage } from "./messages.js";
import { outlineOf } from "./outlines.js";
import { isOnShowingPicture, isOutline, resultsOf } from "./regions.js";

const FAILED = "No suggestions.";
// The slider's far end. Below it nearly all are wrong, and each takes time to outline.
const LEAST_SCORE = 0.1;

/** `search` stands for the one that is awaited. */
const stateOf = perAnnotation(() => ({ search: /** @type {AbortController | null} */ (null) }));

/** @param {Annotation} annotation */
export const isSearching = (annotation) => stateOf(annotation).search !== null;

/**
 * @param {Annotation} annotation
 * @returns {boolean} Whether there was one.
 */
export function cancelSearch(annotation) {
  const wasSearching = isSearching(annotation);
  stateOf(annotation).search?.abort();
  stateOf(annotation).search = null;
  return wasSearching;
}

/**
 * The selected regions, or else all that have the newest region's label. They are on one picture.
 * @param {Annotation} annotation
 */
export function examplesIn(annotation) {
  const selected = annotation.selectedRegions;
  const regions = (selected.length > 0 ? selected : imagesOf(annotation).flatMap((image) => image.regs))
    .filter((region) => isOutline(region) && isOnShowingPicture(region))
    .sort((a, b) => b.ouid - a.ouid);
  const [newest] = regions;
  return regions.filter((each) => each.object === newest.object && (selected.length > 0 || sameLabels(each, newest)));
}

/** @param {Annotation} annotation */
export async function findSimilar(annotation) {
  if (isSearching(annotation)) return;
  const [state, search] = [stateOf(annotation), new AbortController()];
  const isWanted = () => state.search === search && openAnnotation() === annotation;
  state.search = search;
  try {
    // A box that was drawn a moment ago is meant as an example too.
    await answersSettled();
    if (isWanted()) await askForSimilar(annotation, isWanted, search.signal);
  } finally {
    if (state.search === search) state.search = null;
  }
}

/**
 * @param {Annotation} annotation
 * @param {() => boolean} isWanted
 * @param {AbortSignal} cancelled
 */
async function askForSimilar(annotation, isWanted, cancelled) {
  const examples = examplesIn(annotation);
  if (examples.length === 0) return showMessage(`${FAILED} Outline or select a polygon or mask first.`);
  // Read now, as undo may destroy the regions before the answer comes.
  const kinds = examples.map((each) => ({ labels: [...each.labels], colour: each.getOneColor() }));
  const [{ object, currentImageEntity: picture }] = examples;
  const item_index = object.currentImage;
  const dropped = droppedIn(annotation).filter(
    (each) => each.object === object && kinds.some((kind) => sameLabels(kind, each)),
  );
  const find_similar = {
    region_ids: examples.map(({ cleanId }) => cleanId),
    counter_examples: dropped.flatMap(({ results }) => results),
    threshold: LEAST_SCORE,
  };
  const result = object.regs.filter(isOutline).flatMap(resultsOf);

  const outcome = await ask(() => isWanted() && { result, find_similar, hypothesis: 0, neighbours: [] }, cancelled);
  if (!outcome || !isWanted()) return;
  if (!("results" in outcome)) return showMessage(`${FAILED} ${outcome.problem}`);

  const found = byRegion(outcome.results).flatMap((results) => {
    const [outline, labels] = [outlineOf(results[0], picture), labelsOf(results)];
    const { colour } = kinds.find((kind) => sameLabels(kind, { labels })) ?? kinds[0];
    return outline ? [{ results, outline, labels, colour, object, item_index }] : [];
  });
  if (found.length === 0) {
    discardFound(annotation);
    return showMessage(`${FAILED} No other object like that was found.`);
  }
  const likely = found.filter(({ results }) => scoreOf(results) >= (outcome.defaultThreshold ?? 0));
  offerFound(annotation, found, likely.length);
}

/** @param {Result[]} results Of one region. */
const scoreOf = (results) => results[0].score ?? 0;

/** @param {Result[]} results Of one region. */
const labelsOf = (results) =>
  results.flatMap(({ type, value }) => (type.endsWith("labels") ? /** @type {string[]} */ (value[type]) : []));

/**
 * The likeliest first.
 * @param {Result[]} results
 */
function byRegion(results) {
  /** @type {Map<string, Result[]>} */
  const groups = new Map();
  for (const result of results) groups.set(result.id, [...(groups.get(result.id) ?? []), result]);
  return [...groups.values()].sort((a, b) => scoreOf(b) - scoreOf(a));
}
