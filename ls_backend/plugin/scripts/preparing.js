// Tells the backend which pictures are showing, so that the first prompt on a large one does not wait for it.

import { announce } from "./backend.js";
import { imagesOf, perAnnotation, store } from "./editor.js";

/** By Image tag, the index of the picture that was announced last. */
const announced = perAnnotation(() => /** @type {Map<string, number>} */ (new Map()));

/** @param {Annotation} annotation */
export function announcePictures(annotation) {
  if (!store().autoAnnotation) return;
  for (const { name, currentImage } of imagesOf(annotation)) {
    if (announced(annotation).get(name) === currentImage) continue;
    announced(annotation).set(name, currentImage);
    announce({ to_name: name, item_index: currentImage });
  }
}
