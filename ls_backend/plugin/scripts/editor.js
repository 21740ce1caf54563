// Finds things in the open editor.

export function openAnnotation() {
  const editor = window.dataManager?.lsf;
  return (editor?.lsf?.task && editor.currentAnnotation) || null;
}

/** Call only while an annotation is open. */
export const store = () => /** @type {EditorStore} */ (window.dataManager?.lsf?.lsf);

/** @param {Annotation} annotation */
export const imagesOf = (annotation) => annotation.objects.filter((tag) => tag.type === "image");

/** @param {ImageTag} image */
export function activePointTool(image) {
  const tool = image.getToolsManager().findSelectedTool();
  return tool?.fullName === "KeyPointTool-dynamic" ? tool : null;
}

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
  const shape = image.stageRef.getIntersection(onStage);
  return {
    image,
    position: { x: image.canvasToInternalX(x), y: image.canvasToInternalY(y) },
    // Shapes are named after their region; a brush has a layer of its own instead.
    region: image.regs.find((region) =>
      shape?.findAncestor((node) => node.hasName(region.id) || node.id() === region.cleanId, true),
    ),
    onVertex: Boolean(shape?.findAncestor(".anchors")),
    onEdge: Boolean(shape?.findAncestor(".borders")),
  };
}

/**
 * State that lives as long as an annotation does, and so never crosses to another task.
 * @template T
 * @param {() => T} create
 * @returns {(annotation: Annotation) => T}
 */
export function perAnnotation(create) {
  const states = new WeakMap();
  return (annotation) => {
    if (!states.has(annotation)) states.set(annotation, create());
    return states.get(annotation);
  };
}
