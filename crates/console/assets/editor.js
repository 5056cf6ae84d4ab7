// The job editor: shows the fields of the chosen timing and target, and previews the schedule as it is typed.

import { startBuilder } from "./builder.js";
import { all, byId, fetchPage, sleep } from "./page.js";

const TYPING_PAUSE_SECONDS = 0.2;

/** @param {HTMLFormElement} form */
function showChosenFields(form) {
  const chosen = all(HTMLInputElement, "[type=radio]:checked", form).map((radio) => radio.value);
  for (const field of all(HTMLElement, "[data-modes]:not([data-modes=''])", form)) {
    field.hidden = !field.dataset.modes?.split(" ").some((mode) => chosen.includes(mode));
  }
}

/**
 * @param {string} path
 * @param {string} problem Empty for none.
 */
function showProblem(path, problem) {
  const place = document.getElementById(`problem.${path}`);
  if (place) place.textContent = problem;
  document.getElementById(`field.${path}`)?.setAttribute("aria-invalid", String(problem !== ""));
}

/** @param {HTMLFormElement} form */
export function startEditor(form) {
  const preview = byId(HTMLElement, "preview");
  let edits = 0;

  /** @param {Event} event */
  async function update({ target }) {
    showChosenFields(form);
    // What a save complained of stays until that field is changed.
    if (target instanceof HTMLElement) showProblem(target.id.replace(/^field\./, ""), "");
    const edit = ++edits;
    await sleep(TYPING_PAUSE_SECONDS);
    if (edit !== edits) return;
    const body = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
    const fresh = await fetchPage("/editor/preview", { method: "POST", body });
    if (!fresh || edit !== edits) return;
    for (const old of all(HTMLDataElement, "data", preview)) showProblem(old.value, "");
    preview.replaceChildren(...fresh.body.childNodes);
    for (const found of all(HTMLDataElement, "data", preview)) showProblem(found.value, found.textContent ?? "");
  }

  all(HTMLElement, "#builder").forEach(startBuilder);
  showChosenFields(form);
  form.addEventListener("input", update);
  form.addEventListener("change", update);
  all(HTMLElement, "[aria-invalid=true]", form)[0]?.focus();
}
