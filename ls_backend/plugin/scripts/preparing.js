// Tells the backend of each picture that shows and each polygon that is selected, ahead of the first gesture on it.

import { announce } from "./backend.js";
import { imagesOf, store } from "./editor.js";
import { isPolygon, resultsOf } from "./regions.js";

/** @type {Map<string, string>} By Image tag. Not kept by annotation, of which the editor makes several for a task. */
const lastPictures = new Map();
let lastPolygon = "";

/** @param {Annotation} annotation */
export function announceWhatShows(annotation) {
  if (!store().autoAnnotation) return;
  for (const image of imagesOf(annotation)) {
    const picture = `${store().task.id}/${image.currentImage}`;
    if (lastPictures.get(image.name) !== picture) announce(image, []);
    lastPictures.set(image.name, picture);
  }
  const [region, ...others] = annotation.selectedRegions;
  if (!region || others.length > 0 || !isPolygon(region) || region.id === lastPolygon) return;
  lastPolygon = region.id;
  announce(region.object, resultsOf(region));
}
