// Small conveniences. Every page works without them.

import { startEditor } from "./editor.js";
import { keepFresh } from "./live.js";
import { all, byId } from "./page.js";

/** Until the reader chooses a zone, it is the browser's. */
async function offerZone() {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  // Without cookies the reload would never end.
  if (zone === "UTC" || sessionStorage.getItem("offered-zone")) return;
  sessionStorage.setItem("offered-zone", zone);
  await fetch("/preferences", { method: "POST", body: new URLSearchParams({ zone }), redirect: "manual" });
  if (!document.querySelector("main :is(input, textarea)")) location.reload();
}

/** @param {Node | null} except */
function closeMenus(except) {
  const open = all(HTMLDetailsElement, ".menu[open]").filter((menu) => !menu.contains(except));
  open.forEach((menu) => (menu.open = false));
  return open;
}

document.addEventListener("click", (event) => {
  if (!(event.target instanceof Element)) return;
  closeMenus(event.target);
  if (event.target.matches("[data-back]") && history.length > 1) {
    event.preventDefault();
    history.back();
  }
});

document.addEventListener("change", ({ target }) => {
  if (target instanceof HTMLInputElement && target.id === "choose-all") {
    all(HTMLInputElement, "[name=job]").forEach((box) => (box.checked = target.checked));
  }
  if (target instanceof HTMLSelectElement && target.form?.matches("[data-submits]")) target.form.requestSubmit();
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") closeMenus(null)[0]?.querySelector("summary")?.focus();
  const [search] = all(HTMLInputElement, "[type=search]");
  if (event.key === "/" && search && !document.activeElement?.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});

byId(HTMLDataListElement, "zones").append(...Intl.supportedValuesOf("timeZone").map((zone) => new Option(zone)));
all(HTMLFormElement, "#editor").forEach(startEditor);
if ("wantsZone" in document.documentElement.dataset) void offerZone();
void keepFresh();
