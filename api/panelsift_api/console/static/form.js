// Reads the fields of `controls.html` as JSON, and shows a refusal beside the field that it is about.

import { fetchPage, send, settled } from "./requests.js";

export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// What cannot be read is sent as it was typed, so that the service says what is wrong with it.
const number = (text) => (Number.isFinite(Number(text)) ? Number(text) : text);
const numbers = (text) => text.split(/,\s*|\s+/).filter(Boolean).map(number);
const PARSERS = {
  text: (text) => text,
  number,
  numbers,
  sizes: (text) => (numbers(text).length === 1 ? numbers(text)[0] : numbers(text)),
  choice: JSON.parse,
  hidden: JSON.parse,
  json(text) {
    try {
      return JSON.parse(text);
    } catch {
      return text;
    }
  },
};

function valueOf(field) {
  const control = field.dataset.control;
  if (control === "picks") {
    const picked = all(":checked", field).map((box) => JSON.parse(box.value));
    return picked.length ? picked : null;
  }
  if (control === "grouping") {
    const inputs = all("input", field);
    if (inputs.every((input) => input.value === input.dataset.level)) return null;
    const groups = Object.create(null);
    for (const input of inputs) if (input.value.trim()) (groups[input.value.trim()] ??= []).push(input.dataset.level);
    return groups;
  }
  const text = control in PARSERS && field.querySelector("input, select").value.trim();
  return text ? PARSERS[control](text) : null;
}

/** Empty fields are left out, so that the service fills in its own defaults. */
export function read(form, leftOut = []) {
  const whole = JSON.parse(form.dataset.body ?? "{}");
  for (const field of all("[data-path]", form)) {
    const value = valueOf(field);
    if (value === null || leftOut.some((other) => other.contains(field))) continue;
    const path = JSON.parse(field.dataset.path);
    let holder = whole;
    for (const [depth, part] of path.slice(0, -1).entries()) {
      holder = holder[part] ??= typeof path[depth + 1] === "number" ? [] : Object.create(null);
    }
    holder[path.at(-1)] = value;
  }
  return whole;
}

/** The field of this name, else the first one inside it, else the nearest one round it. */
function fieldNamed(form, name) {
  const fields = all("[data-name]:not([hidden], .inline)", form);
  const found =
    fields.find((field) => field.dataset.name === name) ?? fields.find((field) => field.dataset.name.startsWith(`${name}.`));
  return found ?? (name.includes(".") ? fieldNamed(form, name.slice(0, name.lastIndexOf("."))) : undefined);
}

function reveal(field, withFocus) {
  for (let fold = field.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  if (!withFocus) return;
  field.querySelector("input, select")?.focus({ preventScroll: true });
  field.scrollIntoView({ block: "center" });
}

const linkTo = (field, text) => element("button", { type: "button", className: "link", onclick: () => reveal(field, true) }, text);
const titleOf = (field) => field.querySelector("legend, summary, label, b").firstChild.textContent.trim();

/** A message names its remedy as `subject`. That becomes the field's title, and leads to the field. */
export function withLinks(form, message) {
  return message.split("`").map((part, index) => {
    if (index % 2 === 0) return part;
    const name = part.match(/^"?([\w.]*)/)[1];
    const field = all("[data-name]:not([hidden], .inline)", form).find((field) => field.dataset.name === name);
    return field ? linkTo(field, name === part ? `“${titleOf(field)}”` : part) : element("code", {}, part);
  });
}

export function clearRefusal(form) {
  for (const old of all("[data-refusal]", form)) old.remove();
  for (const input of all("[aria-invalid]", form)) input.ariaInvalid = null;
}

export function showRefusal(form, problem, withFocus) {
  if (!problem.detail) throw problem;
  clearRefusal(form);
  const note = (...content) => {
    const made = element("p", { className: "refusal", role: "alert" }, ...content);
    made.dataset.refusal = "";
    return made;
  };
  const general = form.querySelector("[data-refusals]");
  const field = problem.field && fieldNamed(form, problem.field);
  if (!field) return general.append(note(...withLinks(form, problem.detail)));
  const detail = problem.detail.replace(/^options: /, "").replace(`${problem.field}: `, "");
  if (field.matches(".drop")) general.append(note(...withLinks(form, detail)));
  else {
    field.append(note(...withLinks(form, detail)));
    general.append(note("See ", linkTo(field, `“${titleOf(field)}”`), "."));
  }
  field.querySelector("input, select")?.setAttribute("aria-invalid", "true");
  reveal(field, withFocus);
}

/** The problem of the first field that must be filled in and is not. */
export function firstEmpty(form) {
  const field = all("[required]", form).find((input) => !input.value)?.closest("[data-name]");
  return field && { field: field.dataset.name, title: titleOf(field), detail: `Fill in “${titleOf(field)}” to go on.` };
}

/** Has the service draw again the fields whose options follow from the one that changed. */
export async function redrawAfter(form, changed) {
  const follows = (field) => JSON.parse(field.dataset.dependsOn).includes(changed.dataset.name);
  const stale = all("[data-depends-on]", form).filter(follows);
  if (!stale.length) return;
  const fresh = all("[data-depends-on]", await fetchPage(location.href, read(form, stale)));
  for (const old of stale) {
    const drawn = fresh.find((field) => field.dataset.name === old.dataset.name);
    if (!drawn || !old.isConnected) continue;
    const focused = all("input, select, summary", old).indexOf(document.activeElement);
    if (old.open) drawn.open = true;
    old.replaceWith(drawn);
    all("input, select, summary", drawn)[focused]?.focus();
  }
}

/** Turns typed or pasted names into ticked options. Protein groups hold semicolons, so those divide nothing. */
export function addNames(input, text) {
  const chips = input.closest("[data-name]").querySelector(".chips");
  const isSuggested = [...input.list.options].some((option) => option.value === text);
  const names = isSuggested ? [text] : text.split(/[\n\t]/.test(text) ? /[\n\t]/ : ",");
  const boxes = new Map(all("input", chips).map((box) => [JSON.parse(box.value), box]));
  for (const name of names.map((name) => name.trim()).filter(Boolean)) {
    if (!boxes.has(name)) {
      boxes.set(name, element("input", { type: "checkbox", value: JSON.stringify(name) }));
      chips.append(element("label", { className: "chip" }, boxes.get(name), element("span", {}, name)));
    }
    boxes.get(name).checked = true;
  }
  input.value = "";
  chips.dispatchEvent(new Event("change", { bubbles: true }));
}

export const suggest = settled(async (isLatest, input) => {
  const query = new URLSearchParams({ search: input.value.trim().slice(0, 200), limit: 12 });
  const address = `${input.closest("[data-suggestions]").dataset.suggestions}?${query}`;
  const found = await send("GET", address).then((answer) => answer.json(), () => ({ items: [] }));
  if (isLatest()) input.list.replaceChildren(...found.items.map((feature) => new Option(feature.gene ?? "", feature.id)));
}, 120);
