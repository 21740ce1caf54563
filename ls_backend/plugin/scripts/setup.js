// Finds the project's Polysnap backend, and says what a project lacks that Label Studio calls "Connected".

import { listBackends } from "./backend.js";
import { imagesOf, isPromptTool } from "./editor.js";

const RETRY_MS = 5000;
const UNUSABLE = "Polysnap cannot answer boxes or clicks:";

/**
 * Null for a project without Polysnap. A backend that is down keeps the version that it last gave.
 * @param {string} projectId
 * @param {() => boolean} isWanted
 * @returns {Promise<{id?: number, missing?: string} | null>}
 */
export async function findBackend(projectId, isWanted) {
  let backends;
  while (!(backends = await listBackends(projectId).catch(() => null))) {
    await new Promise((resume) => setTimeout(resume, RETRY_MS));
    if (!isWanted()) return null;
  }
  const ours = backends.filter(({ title, model_version }) => /polysnap/i.test(`${title} ${model_version}`));
  const used = backends.find(({ is_interactive }) => is_interactive);
  if (used && ours.includes(used)) return { id: used.id };
  // Beside another interactive backend, one that is not interactive is there for batches.
  if (ours.length > 0 && !used) {
    return { missing: `${UNUSABLE} in Settings > Model, an admin must turn on "Interactive preannotations".` };
  }
  if (!ours.some(({ is_interactive }) => is_interactive)) return null;
  return { missing: `${UNUSABLE} the editor uses only the first interactive backend, "${used?.title}".` };
}

/** @param {Annotation} annotation */
export function missingTags(annotation) {
  const images = imagesOf(annotation);
  const hasOutput = images.some((image) =>
    image.states()?.some(({ type }) => /^(polygon|brush|vector|bitmask)(labels)?$/.test(type)),
  );
  const hasTool = images.some((image) => image.getToolsManager().allTools().some(isPromptTool));
  const missing = [
    ...(hasTool ? [] : ["smart Rectangle or KeyPoint tag"]),
    ...(hasOutput ? [] : ["Polygon or Brush tag"]),
  ];
  if (missing.length === 0) return "";
  return `${UNUSABLE} the labelling config has no ${missing.join(" and no ")}. "polysnap connect --update-config" adds what is missing.`;
}
