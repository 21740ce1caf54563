// A region that the model drew has the origin "prediction" until a person changes it.
// The editor notices a brush stroke or a new label, but no change to a polygon's vertices.

import { requestBehind } from "./answers.js";
import { perAnnotation } from "./editor.js";
import { fingerprint, hasShapeOf, isPolygon } from "./regions.js";
import { amendSteps } from "./undo.js";

/** @type {(annotation: Annotation) => Map<string, string>} By region. */
const firstShapesIn = perAnnotation(() => new Map());

/**
 * Call before and after each gesture.
 * @param {Annotation} annotation
 */
export function noteChangedPolygons(annotation) {
  const firstShapes = firstShapesIn(annotation);
  for (const polygon of annotation.regions.filter((region) => region.origin === "prediction" && isPolygon(region))) {
    const shape = fingerprint(polygon.toJSON());
    if (!firstShapes.has(polygon.id)) firstShapes.set(polygon.id, shape);
    if (firstShapes.get(polygon.id) === shape || requestBehind(annotation, polygon)) continue;
    amendSteps(annotation, hasShapeOf(polygon), () => polygon.updateOriginOnEdit());
  }
}
