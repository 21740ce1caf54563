// The suggestions of a search for similar objects. Until they are accepted they are only painted,
// so the slider and a drop cost no request and no undo step.

import { perAnnotation } from "./editor.js";
import { holds, outlineOf, shareInside } from "./outlines.js";
import { isOnShowingPicture, isOutline, regionNamed, resultsOf } from "./regions.js";
import { inOneStep } from "./undo.js";

// A suggestion gives way to a region that was drawn over this much of it.
const MOST_COVERED = 0.2;
const KEPT = { fill: 0.3, dashed: true };
const DROPPED = { colour: "#e5202a", fill: 0, dashed: true };

/** @typedef {import("./outlines.js").Outline} Outline */
/**
 * @typedef {object} Suggestion
 * @property {Result[]} results
 * @property {Outline} outline
 * @property {string[]} labels
 * @property {string} colour
 * @property {ImageTag} object
 * @property {number} item_index
 */

const stateOf = perAnnotation(() => ({
  /** @type {Suggestion[] | null} The likeliest first. */
  found: null,
  /** How many of them the slider lets through. */
  reach: 0,
  /** @type {Set<Suggestion>} Of this search and those before it. */
  dropped: new Set(),
  /** @type {{step: number, toggled?: Suggestion}[]} The search and each click since, with the editor's undo step. */
  changes: [],
}));

/**
 * @param {Annotation} annotation
 * @param {Suggestion[]} found
 * @param {number} reach
 */
export function offerFound(annotation, found, reach) {
  Object.assign(stateOf(annotation), { found, reach, changes: [{ step: annotation.history.undoIdx }] });
}

/** @param {Annotation} annotation */
export function discardFound(annotation) {
  stateOf(annotation).found = null;
}

/** @param {Annotation} annotation */
export const hasFound = (annotation) => Boolean(stateOf(annotation).found?.some(isOnShowingPicture));

/** @type {WeakMap<RegionSnapshot, {outline: Outline | null, covers: WeakMap<Suggestion, boolean>}>} */
const shapes = new WeakMap();

/** @type {(region: Region, suggestion: Suggestion) => boolean} */
function covers(region, suggestion) {
  const snapshot = region.toJSON();
  // Brush strokes would have to be drawn at the photo's full size first.
  const shape = shapes.get(snapshot) ?? {
    outline: region.touches?.length ? null : outlineOf(resultsOf(region)[0], region.currentImageEntity),
    covers: new WeakMap(),
  };
  shapes.set(snapshot, shape);
  const { outline, covers: known } = shape;
  if (!known.has(suggestion)) known.set(suggestion, !!outline && isCovered(suggestion.outline, outline));
  return Boolean(known.get(suggestion));
}

/** Both ways, or else the parts of a larger region, such as a wall's bricks, would all give way to it. */
const isCovered = (/** @type {Outline} */ one, /** @type {Outline} */ other) =>
  shareInside(one, other) > MOST_COVERED && shareInside(other, one) > MOST_COVERED / 2;

/**
 * Those on a picture that shows, whose object has no region yet.
 * @param {Suggestion[]} suggestions
 */
const stillOpen = (suggestions) =>
  suggestions.filter(
    (each) => isOnShowingPicture(each) && !each.object.regs.some((region) => isOutline(region) && covers(region, each)),
  );

/** @param {Annotation} annotation */
function showing(annotation) {
  const { found, reach } = stateOf(annotation);
  return stillOpen(found?.slice(0, reach) ?? []);
}

/** @param {Annotation} annotation */
export const keptIn = (annotation) => showing(annotation).filter((each) => !stateOf(annotation).dropped.has(each));

/**
 * One that was dropped and then drawn by hand had a bad outline, and is no counter-example.
 * @param {Annotation} annotation
 */
export const droppedIn = (annotation) => stillOpen([...stateOf(annotation).dropped]);

/**
 * @param {Annotation} annotation
 * @returns {{value: number, max: number}}
 */
export const reachIn = (annotation) => ({ value: stateOf(annotation).reach, max: stateOf(annotation).found?.length ?? 0 });

/** @type {(annotation: Annotation, reach: number) => void} */
export const setReach = (annotation, reach) => void (stateOf(annotation).reach = reach);

/** @type {(annotation: Annotation, hit: import("./hits.js").Hit) => Suggestion | undefined} */
export const foundAt = (annotation, { image, position }) =>
  showing(annotation).find(({ object, outline }) => object === image && holds(outline, position));

/**
 * @param {Annotation} annotation
 * @param {Suggestion} suggestion
 */
export function toggleDropped(annotation, suggestion) {
  const state = stateOf(annotation);
  toggle(state.dropped, suggestion);
  state.changes.push({ step: annotation.history.undoIdx, toggled: suggestion });
}

/** @type {(dropped: Set<Suggestion>, suggestion: Suggestion) => unknown} */
const toggle = (dropped, suggestion) => dropped.delete(suggestion) || dropped.add(suggestion);

/**
 * Takes back the last click on a suggestion, or else the search, so that Ctrl+Z does not cost the annotator an example.
 * @param {Annotation} annotation
 * @returns {boolean} False if the annotation has changed since, and the key is the editor's.
 */
export function undoFound(annotation) {
  const { dropped, changes } = stateOf(annotation);
  const last = changes.at(-1);
  if (!last || !hasFound(annotation) || annotation.history.undoIdx > last.step) return false;
  changes.pop();
  if (last.toggled) toggle(dropped, last.toggled);
  else discardFound(annotation);
  return true;
}

/** @param {Annotation} annotation */
export function acceptFound(annotation) {
  const results = keptIn(annotation).flatMap((each) => (regionNamed(annotation, each.results[0].id) ? [] : each.results));
  discardFound(annotation);
  if (results.length === 0 || annotation.isReadOnly()) return;
  inOneStep(annotation, () => annotation.deserializeResults(results.map((each) => ({ ...each, origin: "prediction" }))));
}

/**
 * @param {Annotation} annotation
 * @param {ImageTag} image
 * @returns {import("./outlines.js").Drawing[]}
 */
export const foundOn = (annotation, image) =>
  showing(annotation)
    .filter(({ object }) => object === image)
    .map((each) => ({
      outline: each.outline,
      ...(stateOf(annotation).dropped.has(each) ? DROPPED : { ...KEPT, colour: each.colour }),
    }));
