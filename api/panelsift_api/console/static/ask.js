// Keeps the experiment form's cost, warnings and JSON up to date, by a dry run after each change.

import { all, clearRefusal, element, firstEmpty, read, showRefusal, withLinks } from "./form.js";
import { send, settled } from "./requests.js";

export function duration(seconds) {
  const [unit, size] = [["day", 86400], ["hour", 3600], ["minute", 60]].find(([, size]) => seconds >= 1.5 * size) ?? ["second", 1];
  return Math.max(1, Math.round(seconds / size)).toLocaleString("en", { style: "unit", unit, unitDisplay: "long" });
}

/** An experiment that is given no name is named after its question, so that a search finds it. */
export function specOf(form) {
  const spec = read(form);
  const outcome = spec.label?.column ?? spec.outcome?.column ?? spec.outcome?.event;
  const name = `${form.dataset.title}${outcome ? ` for ${outcome}` : ""}`.slice(0, 200).toWellFormed();
  form.querySelector("[data-name=name] input").placeholder = name;
  return { ...spec, name: spec.name ?? name };
}

/** The service chooses some defaults from the data. */
function showDefaults(form, spec) {
  for (const field of all("[data-control^=number], [data-control=sizes]", form)) {
    const value = JSON.parse(field.dataset.path).reduce((holder, part) => holder?.[part], spec);
    const input = field.querySelector("input");
    if (!input.value && value != null) input.placeholder = [value].flat().join(", ");
  }
}

function showCost(form, content, warnings = []) {
  form.querySelector("[data-cost]").replaceChildren(...content);
  const box = form.querySelector("[data-warnings]");
  box.firstChild.replaceChildren(...warnings.map((warning) => element("li", {}, ...withLinks(form, warning.message))));
  box.hidden = !warnings.length;
  form.ariaBusy = null;
}

const dryRun = settled(async (isLatest, form) => {
  const missing = firstEmpty(form);
  try {
    const plan = missing ? null : await (await send("POST", "/v1/experiments?dry_run=true", specOf(form))).json();
    if (!isLatest()) return;
    clearRefusal(form);
    if (missing) return showCost(form, [`Fill in “${missing.title}” to see how long this will take.`]);
    const fits = element("small", {}, plan.n_fits ? `${plan.n_fits.toLocaleString("en")} model fits` : "");
    showCost(form, [element("b", {}, `About ${duration(plan.estimated_seconds)}`), fits], plan.warnings);
    showDefaults(form, plan.spec);
  } catch (problem) {
    if (!isLatest()) return;
    showCost(form, []);
    showRefusal(form, problem, false);
  }
}, 250);

export function checkSpec(form) {
  form.querySelector("[data-json]").textContent = JSON.stringify(specOf(form), null, 2);
  form.ariaBusy = "true";
  dryRun(form);
}
