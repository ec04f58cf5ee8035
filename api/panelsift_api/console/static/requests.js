// Talks to the service. A refusal is thrown as its problem: {detail, field, code}.

const GUARD = ["X-Requested-With", "panelsift"];
const UNREACHABLE = { detail: "The service does not answer. Check that it is running, and try again." };

/** A proxy answers in HTML, where the service answers with a problem. */
function problem(status, text) {
  if (status === 401 && !document.querySelector(".sign-in")) location.reload();
  return text.startsWith("{") ? JSON.parse(text) : { detail: `The request failed with status ${status}.` };
}

async function reach(method, address, body) {
  const headers = [GUARD, ["Content-Type", "application/json"]];
  return fetch(address, { method, headers, body: JSON.stringify(body) }).catch(() => Promise.reject(UNREACHABLE));
}

export async function send(method, address, body) {
  const answer = await reach(method, address, body);
  if (!answer.ok) throw problem(answer.status, await answer.text());
  return answer;
}

/** One of the console's pages, drawn round `entered` if that is given. */
export async function fetchPage(address, entered) {
  const answer = await reach(entered ? "POST" : "GET", address, entered);
  const text = await answer.text();
  const page = new DOMParser().parseFromString(text, "text/html");
  if (page.querySelector(".sign-in")) throw problem(401, "");
  if (answer.ok) return page;
  const refusal = page.querySelector("[data-problem]");
  throw refusal ? { detail: refusal.textContent } : problem(answer.status, text);
}

/** `fetch` cannot say how much has been sent. */
export function sendFiles(address, parts, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", address);
    request.setRequestHeader(...GUARD);
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onerror = () => reject({ detail: `The upload broke off. If the file has changed, choose it again. ${UNREACHABLE.detail}` });
    request.onload = () =>
      request.status < 300 ? resolve(JSON.parse(request.response)) : reject(problem(request.status, request.response));
    request.send(parts);
  });
}

/** Wraps a task so that it runs once its calls have paused, never twice at once, and again if it was called meanwhile. */
export function settled(task, milliseconds) {
  let timer;
  let running = Promise.resolve();
  let calls = 0;
  return (...given) => {
    const call = ++calls;
    const isLatest = () => call === calls;
    clearTimeout(timer);
    timer = setTimeout(() => (running = running.then(() => isLatest() && task(isLatest, ...given))), milliseconds);
  };
}
