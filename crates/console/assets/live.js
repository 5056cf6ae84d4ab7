// Keeps the parts of a page that are marked `data-live="SECONDS"` up to date.

import { all, fetchPage, sleep } from "./page.js";

/**
 * Whether replacing it would take something from the reader.
 * @param {HTMLElement} part
 */
function isInUse(part) {
  const selection = getSelection();
  const isSelected = selection?.isCollapsed === false && selection.containsNode(part, true);
  return isSelected || part.querySelector(":is(a, button, input):focus-visible, :active, input:checked") !== null;
}

/**
 * @param {HTMLElement} part
 * @param {HTMLElement} fresh
 */
function replace(part, fresh) {
  const scrolled = all(HTMLElement, ".scrolls, pre", part).map(({ scrollLeft, scrollTop }) => [scrollLeft, scrollTop]);
  const focused = all(HTMLElement, ".scrolls, pre", part).findIndex((box) => box === document.activeElement);
  part.replaceWith(fresh);
  all(HTMLElement, ".scrolls, pre", fresh).forEach((box, index) => {
    const [left = 0, top = 0] = scrolled[index] ?? [];
    box.scrollTo(left, top);
    if (index === focused) box.focus({ preventScroll: true });
  });
}

export async function keepFresh() {
  for (let parts; (parts = all(HTMLElement, "[data-live]")).length > 0; ) {
    await sleep(Math.min(...parts.map((part) => Number(part.dataset.live))));
    const page = document.hidden ? null : await fetchPage(location.href);
    for (const part of parts.filter((part) => !isInUse(part))) {
      const fresh = page?.getElementById(part.id);
      if (fresh && !fresh.isEqualNode(part)) replace(part, fresh);
    }
  }
}
