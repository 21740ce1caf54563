// Reads and writes regions.

/** @param {Region} region */
export const isPolygon = (region) => region.type === "polygonregion" && Boolean(region.closed);

/**
 * A magic-wand mask does not count: the editor would go on painting it over any new shape.
 * @param {Region} region
 */
export const isBrush = (region) => region.type === "brushregion" && !region.maskDataURL;

/** @param {Region} region */
export const isBoxPrompt = (region) => region.dynamic && region.type === "rectangleregion";

/** @param {Region} region */
export const isPointPrompt = (region) => region.dynamic && region.type === "keypointregion";

/** @param {Region} region */
export const isPrompt = (region) => isBoxPrompt(region) || isPointPrompt(region);

/**
 * @param {Region} polygon
 * @returns {Point[]}
 */
export const verticesOf = (polygon) => polygon.points.map(({ x, y }) => [x, y]);

/** @type {(a: Point, b: Point) => boolean} */
export const samePoint = (a, b) => a[0] === b[0] && a[1] === b[1];

/** @param {Region} region */
export const resultsOf = (region) => region.results.flatMap((result) => result.serialize() ?? []);

/**
 * The ids that the editor gives the regions in these results.
 * @param {Annotation} annotation
 * @param {Result[]} results
 */
export const editorIds = (annotation, results) => [...new Set(results.map(({ id }) => `${id}#${annotation.id}`))];

/**
 * Returns a function that gives the region for as long as it can be edited and keeps the shape that it has now.
 * @param {Annotation} annotation
 * @param {Region} region
 */
export function whileUnchanged(annotation, region) {
  const { id } = region;
  const shape = fingerprint(region);
  return () => {
    // Looked up again, because undo and redo can make a new object for the same region.
    const now = annotation.areas.get(id);
    return now && !now.isReadOnly() && fingerprint(now) === shape ? now : null;
  };
}

/** @param {Region} region */
function fingerprint(region) {
  const { points, rle, touches } = region.toJSON();
  return JSON.stringify([points?.map(({ x, y }) => [x, y]), rle, touches?.map(({ id }) => id)]);
}

/**
 * The result that holds a new shape of the region's own kind.
 * @param {Region} region
 * @param {Result[]} results
 */
export function newShapeFor(region, results) {
  return results.find(
    ({ id, value }) => id === region.cleanId && (isPolygon(region) ? (value.points?.length ?? 0) >= 3 : value.rle),
  );
}

/**
 * Changes the shape in place, the way undo does, so that labels, attributes, relations and selection stay.
 * @param {Region} region
 * @param {Result} result
 */
export function reshape(region, { value, score }) {
  const before = region.toJSON();
  const shape = value.points
    ? { points: reusingVertices(before.points ?? [], value.points) }
    : { rle: value.rle, touches: [], currentTouch: null };
  const results = before.results.map((result) => (result.score === null ? result : { ...result, score }));
  region.$treenode.applySnapshot({ ...before, ...shape, ...(score === undefined ? {} : { score, results }) });
  region.updateOriginOnEdit();
}

/**
 * A vertex that stays keeps its identity, as the editor may have it selected.
 * @param {Vertex[]} vertices
 * @param {Point[]} points
 */
function reusingVertices(vertices, points) {
  const { size, style } = vertices[0];
  const unused = new Map(vertices.map((vertex) => [`${vertex.x},${vertex.y}`, vertex]));
  return points.map(([x, y], index) => {
    const vertex = unused.get(`${x},${y}`) ?? { x, y, size, style };
    unused.delete(`${x},${y}`);
    return { ...vertex, index };
  });
}

/**
 * When undo takes a refined mask back to bare strokes, the editor goes on showing the mask.
 * @param {Annotation} annotation
 */
export function clearUndoneMasks(annotation) {
  for (const region of annotation.regions) {
    if (isBrush(region) && !region.rle) region.layerRef?.findOne("Image")?.setAttr("image", undefined);
  }
}
