// A cross and a tick under each suggested polygon. The editor draws them only for masks.

import { isPolygon } from "./regions.js";

const BUTTON_STYLE = `width: 28px; height: 28px; margin: 2px; padding: 0; border: 0; border-radius: 50%; color: #fff;
  font: bold 15px sans-serif; cursor: pointer;`;
const GAP = 8;
const HEIGHT = 32;

/** @type {Map<Region, HTMLElement>} */
const shown = new Map();

/** @param {Annotation | null} annotation */
export function refreshTicks(annotation) {
  const polygons = [...(annotation?.suggestions.values() ?? [])].filter(isPolygon);
  for (const [polygon, pair] of shown) {
    if (polygons.includes(polygon)) continue;
    pair.remove();
    shown.delete(polygon);
  }
  if (!annotation) return;
  for (const polygon of polygons) {
    const pair = shown.get(polygon) ?? buttonsFor(annotation, polygon.id);
    shown.set(polygon, pair);
    place(pair, polygon);
  }
}

/** @type {(annotation: Annotation, id: string) => HTMLElement} */
function buttonsFor(annotation, id) {
  const pair = document.createElement("div");
  pair.className = "polysnap-ticks";
  pair.style.cssText = `position: absolute; z-index: 1; transform: translateX(-50%); white-space: nowrap;
    border-radius: 16px; background: #000a; line-height: 0;`;
  /** @type {(sign: string, title: string, colour: string, onclick: () => void) => HTMLElement} */
  function button(sign, title, colour, onclick) {
    const element = Object.assign(document.createElement("button"), {
      type: "button",
      textContent: sign,
      title,
      onclick,
    });
    element.style.cssText = `${BUTTON_STYLE} background: ${colour};`;
    return element;
  }
  pair.append(
    button("✕", "Reject this suggestion", "#c62828", () => annotation.rejectSuggestion(id)),
    button("✓", "Accept this suggestion", "#2e7d32", () => annotation.acceptSuggestion(id)),
  );
  return pair;
}

/** @type {(pair: HTMLElement, polygon: Region) => void} */
function place(pair, { object: image, item_index, bboxCoords }) {
  const stage = image.stageRef?.content;
  if (!stage || !bboxCoords || (item_index ?? 0) !== image.currentImage) return pair.remove();
  const { left, right, bottom } = bboxCoords;
  const [x, y] = image.zoomOriginalCoords([
    image.internalToCanvasX((left + right) / 2),
    image.internalToCanvasY(bottom),
  ]);
  /** @type {(value: number, least: number, most: number) => string} */
  const within = (value, least, most) => `${Math.max(least, Math.min(value, most))}px`;
  pair.style.left = within(x, HEIGHT, stage.clientWidth - HEIGHT);
  pair.style.top = within(y + GAP, 0, stage.clientHeight - HEIGHT);
  // Beside the stage and not in it, so that a press on a button is no press on the image.
  if (pair.parentElement !== stage.parentElement) stage.parentElement?.append(pair);
}
