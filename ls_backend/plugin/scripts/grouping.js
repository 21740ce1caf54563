// Which box a point refines. The backend's grouping.py is the same rule, and one table of cases tests both.

import { BOX_REACH } from "./constants.js";

/** @typedef {Position & {labels: string[]}} LabelledPoint */
/** @typedef {LabelledPoint & {width: number, height: number, rotation: number}} LabelledBox */

/**
 * The nearest box within reach that has the point's labels, and the newest of those that hold the point.
 * @template {LabelledBox} Box
 * @param {LabelledPoint} point
 * @param {Box[]} earlierBoxes
 * @param {{naturalWidth: number, naturalHeight: number}} picture
 * @returns {Box | undefined}
 */
export function boxOf(point, earlierBoxes, { naturalWidth, naturalHeight }) {
  /** @type {(x: number, y: number) => Point} */
  const inPixels = (x, y) => [(x * naturalWidth) / 100, (y * naturalHeight) / 100];
  const withinReach = earlierBoxes.flatMap((box) => {
    const [width, height] = inPixels(box.width, box.height);
    const [x, y] = inPixels(point.x - box.x, point.y - box.y);
    const [cos, sin] = [Math.cos, Math.sin].map((part) => part((box.rotation * Math.PI) / 180));
    const [along, down] = [x * cos + y * sin, y * cos - x * sin];
    const distance = Math.hypot(Math.max(-along, 0, along - width), Math.max(-down, 0, down - height));
    return sameLabels(box, point) && distance <= BOX_REACH * Math.hypot(width, height) ? [{ box, distance }] : [];
  });
  return withinReach.reverse().sort((a, b) => a.distance - b.distance)[0]?.box;
}

/** @type {(a: {labels: string[]}, b: {labels: string[]}) => boolean} */
export const sameLabels = (a, b) =>
  a.labels.length === b.labels.length && a.labels.every((label) => b.labels.includes(label));
