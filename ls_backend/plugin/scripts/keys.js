// The plugin's own hotkeys.

export const KEYS = { hypothesis: "N", convert: "C", similar: "F" };

/**
 * The project's own hotkeys come first.
 * @param {Annotation} annotation
 * @param {string} key
 */
export const isTaken = (annotation, key) =>
  [...annotation.names.values()].some((tag) => tag.tiedChildren?.some(({ hotkey }) => hotkey?.toUpperCase() === key));

/**
 * In upper case. Empty for a press that is the editor's or the project's.
 * @param {Annotation} annotation
 * @param {KeyboardEvent} event
 */
export const ownKey = (annotation, { key, ctrlKey, metaKey, altKey, repeat }) =>
  ctrlKey || metaKey || altKey || repeat || isTaken(annotation, key.toUpperCase()) ? "" : key.toUpperCase();

/** @type {(annotation: Annotation, name: string, key: string) => string} */
export const withKey = (annotation, name, key) => (isTaken(annotation, key) ? name : `${name} (${key})`);
