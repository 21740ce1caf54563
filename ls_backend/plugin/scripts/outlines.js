// Shapes that show on the picture but are no part of the annotation: previews, and what a search has found.

import { pathData, runsOf } from "./rle.js";

/** @typedef {{path: Path2D, bounds: Bounds, isMask: boolean}} Outline In percent. */
/** @typedef {{outline: Outline, colour: string, fill: number, dashed: boolean}} Drawing `fill` is an opacity. */

const MOST_RUNS = 200_000;
const SAMPLES_ACROSS = 10;
const tester = document.createElement("canvas").getContext("2d");

/**
 * @param {Point[]} points
 * @returns {Outline}
 */
export const ringOutline = (points) => ({
  path: new Path2D(`M${points.join("L")}Z`),
  bounds: boundsOf(points),
  isMask: false,
});

/**
 * Null for a result that holds neither a polygon nor a mask.
 * @param {Result} result
 * @param {Picture} picture
 * @returns {Outline | null}
 */
export function outlineOf({ value }, picture) {
  if (value.points) return ringOutline(value.points);
  const runs = value.rle && runsOf(value.rle, picture, MOST_RUNS);
  if (!runs?.length) return null;
  const [across, down] = [100 / picture.naturalWidth, 100 / picture.naturalHeight];
  const path = new Path2D();
  path.addPath(new Path2D(pathData(runs)), { a: across, d: down });
  /** @type {Point[]} */
  const corners = runs.flatMap(({ x, y, length }) => [
    [x * across, y * down],
    [(x + length) * across, (y + 1) * down],
  ]);
  return { path, bounds: boundsOf(corners), isMask: true };
}

/** @param {Point[]} points */
const boundsOf = (points) =>
  points.reduce(
    ({ left, top, right, bottom }, [x, y]) => ({
      left: Math.min(left, x),
      top: Math.min(top, y),
      right: Math.max(right, x),
      bottom: Math.max(bottom, y),
    }),
    { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity },
  );

/** @type {(outline: Outline, position: Position) => boolean} */
export const holds = ({ path }, { x, y }) => Boolean(tester?.isPointInPath(path, x, y));

/**
 * Roughly how much of one outline's area lies in another.
 * @param {Outline} outline
 * @param {Outline} other
 */
export function shareInside(outline, other) {
  const [{ left, top, right, bottom }, around] = [outline.bounds, other.bounds];
  if (left >= around.right || right <= around.left || top >= around.bottom || bottom <= around.top) return 0;
  const steps = Array.from({ length: SAMPLES_ACROSS }, (_, index) => (index + 0.5) / SAMPLES_ACROSS);
  const samples = steps
    .flatMap((down) => steps.map((across) => ({ x: left + across * (right - left), y: top + down * (bottom - top) })))
    .filter((sample) => holds(outline, sample));
  return samples.filter((sample) => holds(other, sample)).length / Math.max(samples.length, 1);
}

/**
 * @param {CanvasRenderingContext2D} context Of one of the image's layers.
 * @param {ImageTag} image
 * @param {Drawing[]} drawings
 */
export function paintOutlines(context, image, drawings) {
  /** @type {(x: number, y: number) => Point} */
  const onStage = (x, y) => image.zoomOriginalCoords([image.internalToCanvasX(x), image.internalToCanvasY(y)]);
  const [[e, f], right, below] = [onStage(0, 0), onStage(1, 0), onStage(0, 1)];
  const transform = { a: right[0] - e, b: right[1] - f, c: below[0] - e, d: below[1] - f, e, f };
  context.save();
  context.lineJoin = "round";
  for (const { outline, colour, fill, dashed } of drawings) {
    // The path is moved and not the context, so that lines keep their width at any zoom.
    const path = new Path2D();
    path.addPath(outline.path, transform);
    Object.assign(context, { fillStyle: colour, globalAlpha: outline.isMask ? 0.2 + fill : fill });
    context.fill(path);
    if (outline.isMask) continue;
    // Two colours, so that it shows on any picture.
    Object.assign(context, { strokeStyle: "#000", globalAlpha: 0.6, lineWidth: 4 }).setLineDash([]);
    context.stroke(path);
    Object.assign(context, { strokeStyle: colour, globalAlpha: 1, lineWidth: 2 }).setLineDash(dashed ? [6, 4] : []);
    context.stroke(path);
  }
  context.restore();
}
