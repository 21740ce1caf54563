// What is under the pointer.

import { imagesOf } from "./editor.js";
import { verticesOf } from "./regions.js";

/** @typedef {NonNullable<ReturnType<typeof underPointer>>} Hit */

/**
 * The image under the pointer, where on it the pointer is, and what it is over.
 * @param {Annotation} annotation
 * @param {PointerEvent} event
 */
export function underPointer(annotation, event) {
  const image = imagesOf(annotation).find((tag) => tag.stageRef?.content.contains(/** @type {Node} */ (event.target)));
  if (!image?.stageRef) return null;
  const { left, top } = image.stageRef.content.getBoundingClientRect();
  const onStage = { x: event.clientX - left, y: event.clientY - top };
  const [x, y] = image.fixZoomedCoords([onStage.x, onStage.y]);
  const position = { x: image.canvasToInternalX(x), y: image.canvasToInternalY(y) };
  const shape = image.stageRef.getIntersection(onStage);
  return {
    image,
    onStage,
    position,
    onPicture: [position.x, position.y].every((percent) => percent >= 0 && percent <= 100),
    /** Never a mask. */
    shape: image.regs.find((region) => shape?.findAncestor((node) => node.hasName(region.id), true)),
    onVertex: Boolean(shape?.findAncestor(".anchors")),
    onHandle: Boolean(shape?.findAncestor("Transformer")),
    onEdge: Boolean(shape?.findAncestor(".borders")),
  };
}

/**
 * Whether the pointer is on this mask or polygon, whatever lies on top of it.
 * @param {Region} region
 * @param {Hit} hit
 */
export function covers(region, { position, onStage }) {
  if (region.type === "polygonregion") return encloses(verticesOf(region), position);
  // The editor's own hit test for masks is out of place once the picture is zoomed or centred.
  const canvas = region.layerRef?.getNativeCanvasElement();
  if (!canvas?.clientWidth) return false;
  const scale = canvas.width / canvas.clientWidth;
  return Boolean(canvas.getContext("2d")?.getImageData(onStage.x * scale, onStage.y * scale, 1, 1).data[3]);
}

/** @type {(ring: Point[], position: Position) => boolean} */
function encloses(ring, { x, y }) {
  const crossings = ring.filter(([x1, y1], index) => {
    const [x2, y2] = ring[(index + 1) % ring.length];
    return y1 > y !== y2 > y && x < x1 + ((y - y1) * (x2 - x1)) / (y2 - y1);
  });
  return crossings.length % 2 === 1;
}
