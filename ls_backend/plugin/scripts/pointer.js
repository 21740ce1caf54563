// Lets an answer wait until the annotator's hand is off the image.

/** @type {(() => void)[] | null} Null while no button is held. */
let waiting = null;

export function notePress() {
  waiting ??= [];
}

export function noteRelease() {
  waiting?.forEach((resume) => resume());
  waiting = null;
}

export const isPointerDown = () => waiting !== null;

/** @returns {Promise<void>} */
export const pointerReleased = () => new Promise((resolve) => (waiting ? waiting.push(resolve) : resolve()));
