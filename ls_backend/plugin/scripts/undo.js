// Keeps a gesture and the model's answer to it in one undo step.

const LOCK = "polysnap";

/** @param {Annotation} annotation */
export const currentStep = ({ history }) => history.history[history.undoIdx];

/**
 * Whether a step has been neither undone nor discarded.
 * @param {Annotation} annotation
 * @param {UndoStep} step
 */
export const isInEffect = ({ history }, step) => history.history.slice(0, history.undoIdx + 1).includes(step);

/**
 * Makes `change` one undo step. It joins `gesture`, unless the annotator has done something else since.
 * @param {Annotation} annotation
 * @param {UndoStep | null} gesture
 * @param {() => void} change
 */
export function inOneStep(annotation, gesture, change) {
  const { history } = annotation;
  // Step 0 is the annotation as it was opened, which undo must always be able to reach.
  const joins = gesture === currentStep(annotation) && history.undoIdx > 0 && !history.isFrozen;
  history.freeze(LOCK);
  try {
    change();
    history.setReplaceNextUndoState(joins);
  } finally {
    history.unfreeze(LOCK);
  }
}
