// To show a mask, the editor fills a canvas of the photo's size and encodes it as a PNG, which on 12 megapixels takes
// longer than the model. To save one, it does much the same. Here a mask is shown as a vector image of its runs,
// and saved as it is held. An editor that is bundled differently keeps its own ways.

import { isBareMask } from "./regions.js";
import { pathData, runsOf } from "./rle.js";

// A vector image is drawn again at each zoom step, so a very speckled mask is better off as pixels.
const MOST_RUNS = 30_000;

/** @type {CanvasUtilities | undefined} */
let utilities;

/** Returns a function that gives the editor its own ways back. Call once the editor has been loaded. */
export function speedUpMasks() {
  const found = (utilities ??= findUtilities());
  if (!found) return () => {};
  const stock = { ...found };
  found.RLE2Region = (mask, style) => vectorImage(mask, style.color) ?? stock.RLE2Region(mask, style);
  found.Region2RLE = (mask, ...rest) => (isBareMask(mask) && mask.rle) || stock.Region2RLE(mask, ...rest);
  return () => void Object.assign(found, stock);
}

/** The editor's `utils/canvas.js`. Webpack hands its loader to any chunk that is added. */
function findUtilities() {
  /** @type {CanvasUtilities | undefined} */
  let found;
  window.webpackChunklabelstudio?.push([
    [Symbol("polysnap")],
    {},
    (load) => {
      const id = Object.keys(load.m).find((each) => String(load.m[each]).includes("RLE2Region:"));
      found = Object.values(id ? load(id) : {}).find((each) => each?.RLE2Region && each.Region2RLE);
    },
  ]);
  return found;
}

/** @type {(mask: Region, colour: string) => HTMLImageElement | null} */
function vectorImage({ rle = [], currentImageEntity: picture }, colour) {
  const runs = runsOf(rle, picture, MOST_RUNS);
  if (!runs || !/^#[\da-f]+$/i.test(colour)) return null;
  const { naturalWidth: width, naturalHeight: height } = picture;
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}"
    preserveAspectRatio="none"><path fill="${colour}" d="${pathData(runs)}"/></svg>`;
  return Object.assign(new Image(), { src: `data:image/svg+xml;base64,${btoa(svg)}` });
}
