// What the other scripts share.

/**
 * The elements of one type that match a selector.
 * @template {Element} T
 * @param {new () => T} type
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {T[]}
 */
export function all(type, selector, within = document) {
  return [...within.querySelectorAll(selector)].flatMap((element) => (element instanceof type ? [element] : []));
}

/**
 * An element that the page is known to have.
 * @template {Element} T
 * @param {new () => T} type
 * @param {string} id
 * @returns {T}
 */
export function byId(type, id) {
  const element = document.getElementById(id);
  if (element instanceof type) return element;
  throw new Error(`The page has no ${id}`);
}

/**
 * Asks the server for a page or a part of one. Null if it does not give it, which the page then says.
 * @param {string} address
 * @param {RequestInit} options
 */
export async function fetchPage(address, options = {}) {
  const text = await fetch(address, { redirect: "error", signal: AbortSignal.timeout(15_000), ...options })
    .then((response) => (response.ok ? response.text() : null))
    .catch(() => null);
  byId(HTMLElement, "stale").hidden = text !== null;
  return text === null ? null : new DOMParser().parseFromString(text, "text/html");
}

/** @param {number} seconds */
export function sleep(seconds) {
  return new Promise((resolve) => setTimeout(resolve, seconds * 1000));
}
