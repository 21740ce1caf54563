// One key turns a brush mask into a polygon, whose vertices can be dragged, and back.

import { regionInHand } from "./answers.js";
import { answersSettled, askToReshape } from "./backend.js";
import { openAnnotation, perAnnotation } from "./editor.js";
import { showMessage } from "./messages.js";
import { fingerprint, isPolygon, regionNamed, resultsOf } from "./regions.js";
import { inOneStep } from "./undo.js";

const FAILED = "Region not converted.";

/** @typedef {{made: string, from: Result["value"]}} Conversion The shape that it made, and the one before. */

const stateOf = perAnnotation(() => ({
  queue: Promise.resolve(),
  last: /** @type {Map<string, Conversion>} */ (new Map()),
}));

/**
 * What the region would become, if the config has a tag for that.
 * @param {Region} region
 */
export function otherKind(region) {
  const [tag, kind] = isPolygon(region) ? ["brush", "mask"] : ["polygon", "polygon"];
  return region.object.states()?.some(({ type }) => type.startsWith(tag)) ? kind : null;
}

/**
 * In turn, so that two quick presses go there and back.
 * @param {Annotation} annotation
 */
export function convertRegion(annotation) {
  const state = stateOf(annotation);
  // Another region may be selected by the time that its turn comes. With none, it means the answer on its way.
  const selectedId = annotation.selectedRegions.length > 0 ? regionInHand(annotation)?.cleanId : undefined;
  state.queue = state.queue.then(answersSettled).then(() => convert(annotation, selectedId));
  return state.queue;
}

/**
 * @param {Annotation} annotation
 * @param {string | undefined} selectedId
 */
async function convert(annotation, selectedId) {
  if (openAnnotation() !== annotation) return;
  const region = selectedId ? regionNamed(annotation, selectedId) : regionInHand(annotation);
  if (!region) return showMessage(`${FAILED} Select one polygon or mask.`);
  const [result, { id, cleanId }, before] = [resultsOf(region), region, region.toJSON()];
  const context = { result, convert: { region_id: cleanId }, hypothesis: 0, neighbours: [] };
  const answer = await askToReshape(annotation, region, () => context, FAILED);
  if (!answer) return;
  if (answer.results.length === 0) return showMessage(`${FAILED} It is too small.`);
  if (JSON.stringify(answer.region.toJSON().results) !== JSON.stringify(before.results))
    return showMessage(`${FAILED} Its labels changed meanwhile.`);

  // Going straight back loses nothing.
  const { last } = stateOf(annotation);
  const earlier = last.get(id);
  const exact = earlier?.made === fingerprint(before) ? earlier.from : {};
  const results = answer.results.map((each) => ({ ...each, value: { ...each.value, ...exact } }));
  const made = replaceRegion(annotation, answer.region, results);
  const { points, rle } = result[0].value;
  if (made) last.set(id, { made: fingerprint(made.toJSON()), from: points ? { points } : { rle } });
}

/**
 * The new region has the old one's id, relations and children.
 * @param {Annotation} annotation
 * @param {Region} region
 * @param {Result[]} results
 */
function replaceRegion(annotation, region, results) {
  const { id, cleanId } = region;
  const relations = annotation.relationStore.serialize().filter((each) => [each.from_id, each.to_id].includes(cleanId));
  const children = annotation.regions.filter(({ parentID }) => parentID === id);
  const selects = region.inSelection || annotation.selectedRegions.length === 0;
  if (selects) annotation.unselectAreas();
  inOneStep(annotation, () => {
    annotation.deleteRegion(region);
    annotation.deserializeResults([...results, ...relations]);
    for (const child of children) child.setParentID(id);
  });
  const made = regionNamed(annotation, cleanId);
  if (made && selects) annotation.selectArea(made);
  return made;
}
