// Finds things in the open editor.

export function openAnnotation() {
  const editor = window.dataManager?.lsf;
  return (editor?.lsf?.task && editor.currentAnnotation) || null;
}

/** Call only while an annotation is open. */
export const store = () => /** @type {EditorStore} */ (window.dataManager?.lsf?.lsf);

/**
 * The images that have tools, and so not a depth preview.
 * @param {Annotation} annotation
 */
export const imagesOf = (annotation) =>
  annotation.objects.filter((tag) => tag.type === "image" && tag.states()?.length);

/** @param {Tool} tool */
export const isPromptTool = ({ fullName }) => ["RectangleTool-dynamic", "KeyPointTool-dynamic"].includes(fullName);

/** @param {ImageTag} image */
export function activePromptTool(image) {
  const tool = image.getToolsManager().findSelectedTool();
  return tool && isPromptTool(tool) ? tool : null;
}

/** @param {ImageTag} image */
export function activePointTool(image) {
  const tool = activePromptTool(image);
  return tool?.fullName === "KeyPointTool-dynamic" ? tool : null;
}

/**
 * The editor's state can be written only during one of its own actions, and this one calls back.
 * @param {Annotation} annotation
 * @param {() => void} change
 */
export function inAction(annotation, change) {
  annotation.traverseTree(() => {
    change();
    return "stop";
  });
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
