// The schedule builder. It writes the cron expression, and follows it when it is typed.

import { all, byId } from "./page.js";

const WEEKDAYS = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"];
const TIME = String.raw`(?<minute>\d\d?) (?<hour>\d\d?)`;
const STEP = String.raw`\*(?:/(?<step>\d+))?`;

/** The expressions that each choice writes. */
const SHAPES = {
  seconds: String.raw`${STEP} \* \* \* \* \*`,
  minutes: String.raw`${STEP} \* \* \* \*`,
  hours: String.raw`(?<minute>\d\d?) \*(?:/(?<hours>\d+))? \* \* \*`,
  days: String.raw`${TIME} \* \* \*`,
  weeks: String.raw`${TIME} \* \* (?<weekdays>[A-Z0-7,-]+)`,
  months: String.raw`${TIME} (?<monthdays>[\d,-]+) \* \*`,
  "month-end": String.raw`0 ${TIME} L \* \?`,
};

/** @param {string} id */
const select = (id) => byId(HTMLSelectElement, id);
/** @param {string} id */
const boxes = (id) => all(HTMLInputElement, `#${id} input`);

/**
 * The ticked boxes as a cron list, with three or more in a row as a range.
 * @param {string} id
 */
function writeList(id) {
  /** @type {string[][]} */
  const rows = [[]];
  for (const box of boxes(id)) {
    if (box.checked) rows.at(-1)?.push(box.value);
    else rows.push([]);
  }
  // In crontab a range cannot end with Sunday's name, which stands for 0.
  const sunday = rows.at(-1)?.at(-1) === "SUN" ? rows.at(-1)?.splice(-1) : [];
  const entries = rows.flatMap((row) => (row.length > 2 ? [`${row[0]}-${row.at(-1)}`] : row));
  return entries.concat(sunday ?? []).join(",") || "*";
}

/**
 * Ticks the boxes of a cron list. False if they cannot say it.
 * @param {string} id
 * @param {string} list
 */
function readList(id, list) {
  const values = boxes(id).map((box) => box.value);
  /** @param {string} text */
  const place = (text) => values.indexOf((id === "weekdays" && WEEKDAYS[(Number(text) + 6) % 7]) || text);
  const ranges = list.split(",").map((entry) => entry.split("-").map(place));
  const bounds = ranges.map(([first = -1, last = first]) => ({ first, last }));
  if (bounds.some(({ first, last }) => first < 0 || last < first)) return false;
  boxes(id).forEach((box, index) => (box.checked = bounds.some(({ first, last }) => first <= index && index <= last)));
  return true;
}

function write() {
  /** @param {string} id */
  const every = (id) => (select(id).value === "1" ? "*" : `*/${select(id).value}`);
  const [hour, minute] = (byId(HTMLInputElement, "time").value || "00:00").split(":").map(Number);
  return {
    seconds: `${every("step")} * * * * *`,
    minutes: `${every("step")} * * * *`,
    hours: `${select("minute").value} ${every("hours")} * * *`,
    days: `${minute} ${hour} * * *`,
    weeks: `${minute} ${hour} * * ${writeList("weekdays")}`,
    months: `${minute} ${hour} ${writeList("monthdays")} * *`,
    "month-end": `0 ${minute} ${hour} L * ?`,
  }[select("repeat").value];
}

/**
 * Sets the controls from an expression, and returns the choice that they then show.
 * @param {string} expression
 */
function read(expression) {
  const text = expression.trim().replace(/\s+/g, " ").toUpperCase();
  for (const [repeat, shape] of Object.entries(SHAPES)) {
    const found = new RegExp(`^${shape}$`).exec(text)?.groups;
    if (!found) continue;
    /** @type {(id: string, value?: string) => boolean} */
    const choose = (id, value = "1") => {
      const option = [...select(id).options].find((option) => Number(option.value) === Number(value));
      if (option) option.selected = true;
      return option !== undefined;
    };
    if (found.hour && found.minute) {
      byId(HTMLInputElement, "time").value = `${found.hour.padStart(2, "0")}:${found.minute.padStart(2, "0")}`;
    }
    const fits =
      (!("step" in found) || choose("step", found.step)) &&
      (!("hours" in found) || (choose("hours", found.hours) && choose("minute", found.minute))) &&
      (!found.weekdays || readList("weekdays", found.weekdays)) &&
      (!found.monthdays || readList("monthdays", found.monthdays));
    if (fits) return repeat;
  }
  return "custom";
}

/** @param {HTMLElement} builder */
export function startBuilder(builder) {
  const cron = byId(HTMLInputElement, "field.cron");
  const showControls = () => {
    for (const control of all(HTMLElement, "[data-repeats]", builder)) {
      control.hidden = !control.dataset.repeats?.split(" ").includes(select("repeat").value);
    }
  };
  const follow = () => {
    select("repeat").value = read(cron.value);
    showControls();
  };
  const lead = () => {
    const expression = write();
    if (expression) [cron.value, select("field.dialect").value] = [expression, ""];
    showControls();
  };
  builder.addEventListener("input", lead);
  builder.addEventListener("change", lead);
  cron.addEventListener("input", follow);
  follow();
}
