// Tells the backend which pictures are showing, so that the first prompt on a large one does not wait for it.

import { announce } from "./backend.js";
import { imagesOf, store } from "./editor.js";

/** @type {Map<string, string>} By Image tag. Not kept by annotation, of which the editor makes several for a task. */
const lastAnnounced = new Map();

/** @param {Annotation} annotation */
export function announcePictures(annotation) {
  if (!store().autoAnnotation) return;
  for (const { name, currentImage } of imagesOf(annotation)) {
    const picture = `${store().task.id}/${currentImage}`;
    if (lastAnnounced.get(name) !== picture) announce({ to_name: name, item_index: currentImage });
    lastAnnounced.set(name, picture);
  }
}
