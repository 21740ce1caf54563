// Reads Label Studio's brush encoding in time that grows with its runs. ls_backend/protocol/rle.py describes the format.

const CHANNELS = 4;

/** @typedef {{x: number, y: number, length: number}} Run In pixels, within one row. */

/**
 * The pixels that are more than half opaque. Null if the stream is not of this size, or has more than `most` runs.
 * @param {number[]} rle
 * @param {Picture} picture
 * @param {number} most
 * @returns {Run[] | null}
 */
export function runsOf(rle, { naturalWidth: width, naturalHeight: height }, most) {
  let at = 0;
  /** @param {number} bits */
  function read(bits) {
    let value = 0;
    for (const end = at + bits; at < end; at += 1) value = 2 * value + ((rle[at >> 3] >> (7 - (at & 7))) & 1);
    return value;
  }
  /** @type {Run[]} */
  const runs = [];
  /** @type {(from: number, to: number) => void} */
  function add(from, to) {
    for (let pixel = from; pixel < to; ) {
      const [x, y, last] = [pixel % width, Math.floor(pixel / width), runs.at(-1)];
      const length = Math.min(to - pixel, width - x);
      if (last?.y === y && last.x + last.length === x) last.length += length;
      else runs.push({ x, y, length });
      pixel += length;
    }
  }

  const total = read(32);
  if (total !== width * height * CHANNELS || read(5) !== 8 - 1) return null;
  const lengthBits = [0, 1, 2, 3].map(() => read(4) + 1);
  for (let done = 0; done < total; ) {
    const repeats = read(1);
    const count = read(lengthBits[read(2)]) + 1;
    const step = repeats ? count : 1;
    // A pixel is counted when its last channel, the alpha, has been read.
    for (const end = Math.min(done + count, total); done < end; done += step) {
      if (read(8) > 127) add(Math.floor(done / CHANNELS), Math.floor(Math.min(done + step, end) / CHANNELS));
    }
    if (runs.length > most || at > 8 * rle.length) return null;
  }
  return runs;
}

/**
 * As SVG's path data.
 * @param {Run[]} runs
 */
export const pathData = (runs) => runs.map(({ x, y, length }) => `M${x} ${y}h${length}v1h-${length}z`).join("");
