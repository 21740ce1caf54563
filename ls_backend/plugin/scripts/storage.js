// What the plugin remembers in the browser. Nothing of it goes into annotations, so exports stay clean.

/**
 * A map that survives a reload, and forgets the entries that were set longest ago.
 * @template T
 * @param {string} name
 * @param {number} capacity
 */
export function storedMap(name, capacity) {
  const storageKey = `polysnap:${name}`;

  /** @returns {Map<string, T>} */
  function load() {
    try {
      return new Map(JSON.parse(localStorage.getItem(storageKey) ?? "[]"));
    } catch {
      return new Map();
    }
  }

  let entries = load();
  addEventListener("storage", (event) => {
    if (event.key === storageKey) entries = load();
  });

  return {
    /** @param {string} key */
    get: (key) => entries.get(key),
    /** @type {(key: string, value: T) => void} */
    set(key, value) {
      entries.delete(key);
      entries = new Map([...entries.set(key, value)].slice(-capacity));
      try {
        localStorage.setItem(storageKey, JSON.stringify([...entries]));
      } catch {
        // With storage full, the entry still lasts until the page closes.
      }
    },
  };
}
