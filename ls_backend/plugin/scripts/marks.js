// Paints pins, clicks and outlines on the layer that holds the selected region. The editor redraws that layer
// whenever the region, the zoom or the rotation changes, so the marks cannot lag behind.

import { clicksOn } from "./answers.js";
import { imagesOf } from "./editor.js";
import { foundOn } from "./found.js";
import { paintOutlines } from "./outlines.js";
import { pinnedIndices } from "./pins.js";
import { previewOn } from "./previews.js";
import { markOf, promptsIn } from "./prompts.js";
import { isPolygon } from "./regions.js";
import { activeTarget } from "./target.js";

const RADIUS = 6;
const PIN = { colour: "#ff9500", sign: "" };
const INCLUDED = { colour: "#1db954", sign: "+" };
const EXCLUDED = { colour: "#e5202a", sign: "−" };

/** @typedef {import("./outlines.js").Drawing} Drawing */

/** @type {WeakMap<KonvaNode, {annotation: Annotation, image: ImageTag, marks: string, drawings: Drawing[]}>} */
const layers = new WeakMap();

/**
 * @param {Annotation} annotation
 * @param {(paint: (open: Annotation) => void) => () => void} guard Wraps a listener that the editor will call.
 */
export function refreshMarks(annotation, guard) {
  for (const image of imagesOf(annotation)) {
    const layer = image.stageRef?.findOne(".selection-regions-layer");
    if (!layer) continue;
    const last = layers.get(layer);
    const marks = JSON.stringify(marksOn(annotation, image));
    const drawings = [...foundOn(annotation, image), ...previewOn(annotation, image)];
    layers.set(layer, { annotation, image, marks, drawings });
    if (!last)
      layer.on(
        "draw",
        guard((open) => paint(open, layer)),
      );
    if (last?.marks !== marks || !lookAlike(last.drawings, drawings)) layer.batchDraw();
  }
}

/** @type {(a: Drawing[], b: Drawing[]) => boolean} */
const lookAlike = (a, b) =>
  a.length === b.length && a.every(({ outline, fill }, at) => outline === b[at].outline && fill === b[at].fill);

/**
 * @param {Annotation} annotation
 * @param {ImageTag} image
 */
function marksOn(annotation, image) {
  const pins = annotation.selectedRegions
    .filter((region) => isPolygon(region) && !region.hidden && image.regs.includes(region))
    .flatMap((polygon) => pinnedIndices(polygon).map((index) => polygon.points[index]));
  const target = activeTarget(annotation);
  const answered = target?.object === image ? clicksOn(annotation, target) : [];
  const waiting = promptsIn(annotation).filter(
    (prompt) => markOf(prompt)?.role === "refine" && image.regs.includes(prompt),
  );
  const clicks = [
    ...answered.map(({ value, is_positive }) => ({ x: Number(value.x), y: Number(value.y), positive: is_positive })),
    ...waiting.map(({ x, y, negative }) => ({ x, y, positive: !negative })),
  ];
  return [
    ...pins.map(({ x, y }) => ({ x, y, ...PIN })),
    ...clicks.map(({ x, y, positive }) => ({ x, y, ...(positive ? INCLUDED : EXCLUDED) })),
  ];
}

/**
 * @param {Annotation} open
 * @param {KonvaNode} layer
 */
function paint(open, layer) {
  const shown = layers.get(layer);
  const context = layer.getNativeCanvasElement().getContext("2d");
  if (shown?.annotation !== open || !shown.image.stageRef || !context) return;
  const { image, drawings } = shown;
  paintOutlines(context, image, drawings);
  context.save();
  Object.assign(context, { strokeStyle: "#fff", lineWidth: 2, font: "bold 12px sans-serif", textAlign: "center" });
  for (const { x, y, colour, sign } of marksOn(open, image)) {
    const [left, top] = image.zoomOriginalCoords([image.internalToCanvasX(x), image.internalToCanvasY(y)]);
    context.beginPath();
    context.arc(left, top, RADIUS, 0, 2 * Math.PI);
    context.fillStyle = colour;
    context.fill();
    context.stroke();
    context.fillStyle = "#fff";
    context.fillText(sign, left, top + 4);
  }
  context.restore();
}
