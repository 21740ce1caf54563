// Reads and writes regions.

/** @param {Region} region */
export const isPolygon = (region) => region.type === "polygonregion" && Boolean(region.closed);

/**
 * A magic-wand mask does not count: the editor would go on painting it over any new shape.
 * @param {Region} region
 */
export const isBrush = (region) => region.type === "brushregion" && !region.maskDataURL;

/**
 * One with no strokes, whose `rle` is all of it.
 * @param {Region} region
 */
export const isBareMask = (region) => isBrush(region) && !region.touches?.length;

/** @param {Region} region */
export const isBoxPrompt = (region) => region.dynamic && region.type === "rectangleregion";

/** @param {Region} region */
export const isPointPrompt = (region) => region.dynamic && region.type === "keypointregion";

/** @param {Region} region */
export const isPrompt = (region) => isBoxPrompt(region) || isPointPrompt(region);

/** @param {Region} region */
export const isOutline = (region) => isPolygon(region) || isBrush(region);

/** @param {Pick<Region, "object" | "item_index">} region */
export const isOnShowingPicture = ({ object, item_index }) => (item_index ?? 0) === object.currentImage;

/** @param {Region} region */
export const isRefinable = (region) => isOutline(region) && !region.hidden && !region.isReadOnly();

/**
 * @param {Annotation} annotation
 * @param {string | undefined} savedId As in results.
 */
export const regionNamed = (annotation, savedId) =>
  savedId === undefined ? undefined : annotation.regions.find(({ cleanId }) => cleanId === savedId);

/**
 * @param {Region} polygon
 * @returns {Point[]}
 */
export const verticesOf = (polygon) => polygon.points.map(({ x, y }) => [x, y]);

/** @type {(a: Point, b: Point) => boolean} */
export const samePoint = (a, b) => a[0] === b[0] && a[1] === b[1];

/**
 * A mask with no strokes is given as it is held. The editor would draw it at full size and encode it again.
 * @param {Region} region
 */
export const resultsOf = (region) =>
  region.results.flatMap((result) => result.serialize({ fast: isBareMask(region) }) ?? []);

/**
 * Returns a function that gives the region for as long as it can be edited and keeps the shape that it has now.
 * @param {Annotation} annotation
 * @param {Region} region
 */
export function whileUnchanged(annotation, region) {
  const [{ id }, hasShape] = [region, hasShapeOf(region)];
  return () => {
    // Looked up again, because undo and redo can make a new object for the same region.
    const now = annotation.areas.get(id);
    return now && !now.isReadOnly() && hasShape({ [id]: now.toJSON() }) ? now : null;
  };
}

/**
 * Returns a test for undo steps in which the region has the shape that it has now.
 * @param {Region} region
 * @returns {(areas: Step["areas"]) => boolean}
 */
export function hasShapeOf(region) {
  const [{ id }, shape] = [region, fingerprint(region.toJSON())];
  return (areas) => id in areas && fingerprint(areas[id]) === shape;
}

/** @type {WeakMap<RegionSnapshot, string>} */
const fingerprints = new WeakMap();

/** @param {RegionSnapshot} snapshot */
export function fingerprint(snapshot) {
  const { points, rle, touches } = snapshot;
  const text =
    fingerprints.get(snapshot) ??
    JSON.stringify([points?.map(({ x, y }) => [x, y]), rle, touches?.map(({ id }) => id)]);
  fingerprints.set(snapshot, text);
  return text;
}

/**
 * The result that holds a new shape of the region's own kind.
 * @param {Region} region
 * @param {Result[]} results
 */
export const newShapeFor = (region, results) =>
  results.find(({ value }) => (isPolygon(region) ? (value.points?.length ?? 0) >= 3 : value.rle));

/** @type {(region: Region, result: Result) => boolean} */
export const isShapeOf = (region, { value }) =>
  JSON.stringify(value.points ?? value.rle) === JSON.stringify(isPolygon(region) ? verticesOf(region) : region.rle);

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
