// Keeps a gesture and the model's answer to it in one undo step, however late the answer comes.

import { inAction } from "./editor.js";

const LOCK = "polysnap";

/**
 * Makes `change` an undo step of its own.
 * @param {Annotation} annotation
 * @param {() => void} change
 */
export function inOneStep(annotation, change) {
  annotation.history.freeze(LOCK);
  try {
    inAction(annotation, change);
  } finally {
    annotation.history.unfreeze(LOCK);
  }
}

/**
 * Makes `change` with no new undo step, as if it had come with the gesture: every step that shows the gesture gets it.
 * @param {Annotation} annotation
 * @param {(areas: Step["areas"]) => unknown} showsGesture
 * @param {() => void} change
 */
export function amendSteps(annotation, showsGesture, change) {
  const { history } = annotation;
  const before = annotation.trackedState.toJSON().areas;
  history.freeze(LOCK);
  try {
    inAction(annotation, change);
  } finally {
    history.safeUnfreeze(LOCK);
  }
  const after = annotation.trackedState.toJSON().areas;
  const steps = history.history.map((step) =>
    showsGesture(step.areas) ? withAreas(step, merged(step.areas, before, after)) : step,
  );
  // A gesture that came to nothing would leave a step that undoes nothing.
  const differs = steps.map((step, index) => index === 0 || !isSame(step, steps[index - 1]));
  inAction(annotation, () => {
    history.history = steps.filter((_, index) => differs[index]);
    history.undoIdx = differs.slice(1, history.undoIdx + 1).filter(Boolean).length;
    // Tells the editor to save the draft before it leaves the task.
    history.lastAdditionTime = new Date();
  });
}

/**
 * Call during one of the editor's gestures, once all that it changed has been put back. It then leaves no step.
 * @param {Annotation} annotation
 */
export function forgetGesture({ history }) {
  // A new freeze starts with no changes on record.
  history.safeUnfreeze();
  history.freeze();
}

/** @type {(step: Step, areas: Step["areas"]) => Step} */
function withAreas(step, areas) {
  const relations = step.relationStore.relations.filter(({ node1, node2 }) => areas[node1] && areas[node2]);
  return { ...step, areas, relationStore: { ...step.relationStore, relations } };
}

/**
 * `old` with whatever changed from `before` to `after`.
 * @type {(old: any, before: any, after: any) => any}
 */
function merged(old, before, after) {
  if (isSame(before, after)) return old;
  // It was made after this step.
  if (old === undefined && before !== undefined) return undefined;
  if (old === before || !areAlike(old, before) || !areAlike(before, after)) return after;
  if (Array.isArray(old)) return old.map((item, index) => merged(item, before[index], after[index]));
  const entries = Object.keys({ ...old, ...after }).map((key) => [key, merged(old[key], before[key], after[key])]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/**
 * Whether both are objects, or arrays of one length.
 * @type {(a: any, b: any) => boolean}
 */
const areAlike = (a, b) => a && b && typeof a === "object" && typeof b === "object" && a.length === b.length;

/** @type {(a: any, b: any) => boolean} */
function isSame(a, b) {
  if (a === b) return true;
  if (!areAlike(a, b)) return false;
  if (Array.isArray(a)) return a.every((item, index) => isSame(item, b[index]));
  return Object.keys({ ...a, ...b }).every((key) => isSame(a[key], b[key]));
}
