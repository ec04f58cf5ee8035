// Gives the pages their behaviour. A template asks for each by a data attribute, and users' text is only ever text.

import { checkSpec, duration, specOf } from "./ask.js";
import { addNames, all, clearRefusal, element, firstEmpty, read, redrawAfter, showRefusal, suggest } from "./form.js";
import { fetchPage, send, sendFiles, settled } from "./requests.js";

const POLL_MILLISECONDS = 700;
// The last upload. The service keeps no file, so a correction sends it again from here.
let held = null;
// The drawing of dependent fields, which must end before a form is read.
let redrawing = Promise.resolve();
let shown = location.href.split("#")[0];

function notify(problem) {
  if (!problem.detail) throw problem;
  Object.assign(document.getElementById("notice"), { textContent: problem.detail, hidden: false });
}

function setUp(part) {
  const dated = { dateStyle: "medium", timeStyle: "short" };
  for (const time of all("time", part)) time.textContent = new Date(time.dateTime).toLocaleString("en-GB", dated);
  for (const left of all("[data-seconds]", part)) left.textContent = duration(Number(left.dataset.seconds));
  all("[data-spec]", part).forEach(checkSpec);
  all("[data-colours]", part).forEach(colour);
  all("iframe", part).forEach(fitFrame);
  all("[data-corrects]", part).forEach(prepareCorrection);
  if (part.querySelector("[data-load]")) loadFound();
}

function replace(old, drawn) {
  old.replaceWith(drawn);
  setUp(drawn);
}

/** Shows a page without leaving this document, which would lose the files that are held. */
async function showPage(address) {
  const page = await fetchPage(address);
  if (address !== location.href) history.pushState(null, "", address);
  shown = location.href.split("#")[0];
  document.title = page.title;
  replace(document.querySelector("main"), page.querySelector("main"));
  document.querySelector("main").focus();
  scrollTo(0, 0);
}

/** Fills `#found` for the present address. A part marked `data-load` is slow, and comes by POST. */
const loadFound = settled(async (isLatest) => {
  const old = document.getElementById("found");
  const isSlow = "load" in old.dataset;
  const drawn = await fetchPage(location.href, isSlow ? {} : undefined).then(
    (page) => page.getElementById("found") ?? element("div", { id: "found" }),
    (problem) => element("div", { id: "found" }, element("p", { className: "refusal", role: "alert" }, problem.detail)),
  );
  if (isSlow) drawn.dataset.load = "";
  if (isLatest()) replace(old, drawn);
}, 100);

function showChoices(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", `${location.pathname}${query.size ? "?" : ""}${query}`);
  shown = location.href;
}

/** A control marked `data-reshapes` decides what else its form offers. */
async function filter(control) {
  const formId = control.form.id;
  document.getElementById("found").ariaBusy = "true";
  showChoices(control.form);
  if ("reshapes" in control.dataset) {
    const address = location.href;
    const drawn = (await fetchPage(address)).getElementById(formId);
    // Another choice was made meanwhile, and the drawing would undo it.
    if (address !== location.href) return filter(document.getElementById(control.id) ?? control);
    const focused = document.activeElement.id;
    document.getElementById(formId).replaceWith(drawn);
    document.getElementById(focused)?.focus();
    showChoices(drawn);
  }
  loadFound();
}

/** Keeps every `data-live` part up to date. One that stands for the page has the page drawn again when it ends. */
async function poll() {
  if (document.querySelector("[data-live]") && !document.hidden) {
    const [address, live] = [location.href, all("[data-live]")];
    const page = await fetchPage(address).catch(() => null);
    for (const old of page && address === location.href ? live.filter((part) => part.isConnected) : []) {
      const drawn = page.getElementById(old.id);
      if (drawn) replace(old, drawn);
      else if (old.dataset.live === "page") await showPage(address).catch(notify);
      else old.remove();
    }
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

function fitFrame(frame) {
  const fit = () => {
    const inner = frame.contentDocument;
    if (inner.URL === "about:blank" || inner.readyState !== "complete") return;
    frame.previousElementSibling.hidden = true;
    if (inner.contentType !== "text/html") return notify(JSON.parse(inner.querySelector("pre").textContent));
    // The console has its own masthead and margins.
    inner.body.style.border = inner.querySelector("main").style.padding = "0";
    inner.querySelector("main").style.maxWidth = "none";
    inner.querySelector(".masthead")?.remove();
    inner.documentElement.style.overflow = "hidden";
    const resize = () => (frame.style.height = `${inner.documentElement.offsetHeight}px`);
    new ResizeObserver(() => requestAnimationFrame(resize)).observe(inner.documentElement);
    resize();
  };
  frame.addEventListener("load", fit);
  fit();
}

function colour(choice) {
  const { legend, positions } = JSON.parse(choice.selectedOptions[0].dataset.colouring);
  all(".scatter circle").forEach((dot, sample) => dot.setAttribute("class", legend[positions[sample]][0]));
  document.querySelector(".legend").replaceChildren(...legend.map(([className, title]) => element("li", { className }, title)));
}

function showChosen(input) {
  input.parentElement.classList.toggle("filled", input.files.length > 0);
  input.parentElement.querySelector(".chosen").textContent = input.files[0]?.name ?? "Drop it here, or choose a file";
}

function prepareCorrection(form) {
  const failure = document.querySelector("[data-failure]");
  if (failure?.dataset.failure) showRefusal(form, { field: failure.dataset.failure, detail: failure.textContent }, false);
  if (held?.id !== form.dataset.corrects) return;
  document.querySelector("[data-unless-held]").textContent = "The new reading will take the place of this one.";
  for (const input of all("[type=file]", form)) {
    input.files = held.files[input.name];
    showChosen(input);
  }
}

async function upload(form) {
  const [bar, stage] = [form.querySelector("progress"), form.querySelector("[data-stage]")];
  const inputs = all("[type=file]", form);
  const [options, name] = [read(form), inputs[0].files[0].name.slice(0, 200)];
  const parts = new FormData();
  for (const input of inputs) if (input.files.length) parts.append(input.name, input.files[0]);
  if (form.querySelector("[data-path]")) parts.append("options", JSON.stringify({ name, ...options }));
  else parts.append("name", name);
  try {
    const made = await sendFiles(form.dataset.upload, parts, (share) => {
      Object.assign(bar, { value: share, hidden: false });
      stage.textContent = share < 1 ? `Sending, ${Math.floor(100 * share)}%` : "Reading…";
    });
    // The service refuses if an experiment uses the earlier reading, and both then stay.
    if (held && held.id === form.dataset.corrects) await send("DELETE", `/v1/datasets/${held.id}`).catch(() => null);
    held = { id: made.id, files: Object.fromEntries(inputs.map((input) => [input.name, input.files])) };
    await showPage(form.dataset.then.replace("{id}", made.id));
  } finally {
    [bar.hidden, stage.textContent] = [true, ""];
  }
}

/** Does what a form or a button says in `data-send`. Then saves the answer, or goes to `data-then` (empty: here). */
async function act(source) {
  const [method, address] = source.dataset.send.split(" ");
  const answer = await send(method, address, "spec" in source.dataset ? specOf(source) : read(source));
  if (source.dataset.save) {
    return element("a", { href: URL.createObjectURL(await answer.blob()), download: source.dataset.save }).click();
  }
  const then = source.dataset.then;
  if (then) location.assign(then.includes("{id}") ? then.replace("{id}", (await answer.json()).id) : then);
  else location.reload();
  await new Promise((resume) => addEventListener("pageshow", resume, { once: true }));
}

/** A second click, while the first is under way, must not start a second job. */
async function once(button, task, onRefusal) {
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  await task().catch(onRefusal);
  button.ariaDisabled = null;
}

document.addEventListener("click", ({ target }) => {
  document.getElementById("notice").hidden = true;
  const button = target.closest("button[data-send]");
  if (button && (!button.dataset.confirm || confirm(button.dataset.confirm))) once(button, () => act(button), notify);
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches("[data-send], [data-upload], [data-filters]")) return;
  event.preventDefault();
  if ("filters" in form.dataset) return;
  const submit = async () => {
    await redrawing;
    clearRefusal(form);
    if (firstEmpty(form)) throw firstEmpty(form);
    await (form.dataset.upload ? upload(form) : act(form));
  };
  once(form.querySelector(".actions button"), submit, (problem) => showRefusal(form, problem, true));
});

document.addEventListener("input", ({ target, inputType }) => {
  if (target.form?.matches("[data-filters]")) return filter(target).catch(notify);
  if (target.closest("[data-suggestions]") && target.list) suggest(target);
  if (target.matches("[data-adds]")) {
    // Choosing a suggestion is the one input that is not typing.
    if (!inputType || inputType === "insertReplacementText") addNames(target, target.value);
  } else if (target.form?.matches("[data-spec]") && target.type === "text") checkSpec(target.form);
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-colours]")) return colour(target);
  if (target.matches("[type=file]")) return showChosen(target);
  if (target.matches("[data-adds]")) return addNames(target, target.value);
  const [form, field] = [target.closest("[data-spec]"), target.closest("[data-name]")];
  if (!form) return;
  form.ariaBusy = "true";
  redrawing = redrawing.then(() => redrawAfter(form, field)).then(() => checkSpec(form), notify);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.getElementById("notice").hidden = true;
  if (event.key !== "Enter" || !event.target.matches("[data-adds]")) return;
  event.preventDefault();
  addNames(event.target, event.target.value);
});

// A one-line field would join the rows of a spreadsheet's column.
document.addEventListener("paste", (event) => {
  if (!event.target.matches("[data-adds]")) return;
  event.preventDefault();
  addNames(event.target, event.clipboardData.getData("text"));
});

// A file that misses its place would otherwise be opened in place of the page.
for (const name of ["dragover", "drop"]) {
  document.addEventListener(name, (event) => {
    if (event.dataTransfer.types.includes("Files") && !event.target.matches("[type=file]")) event.preventDefault();
  });
}

// Going back from a page that `showPage` drew changes only the address.
addEventListener("popstate", () => location.href.split("#")[0] !== shown && location.reload());
setUp(document.body);
setTimeout(poll, POLL_MILLISECONDS);
