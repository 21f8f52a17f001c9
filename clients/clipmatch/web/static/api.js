// Requests to the page's server, and the two places where the page speaks: its status line and its problem box.

const problem = document.querySelector("#problem");

export async function request(url, options) {
  const response = await fetch(url, options).catch((error) => {
    throw error instanceof TypeError ? new Error("No answer. Is `clipmatch ui` still running?") : error;
  });
  if (response.ok) return response;
  const failure = await response.json().catch(() => ({ message: `${response.status} ${response.statusText}` }));
  throw Object.assign(new Error(failure.message), failure);
}

export const text = async (url, options) => (await request(url, options)).text();

export function setStatus(words) {
  const status = document.querySelector("#status");
  if (status.textContent !== words) status.textContent = words;
}

/** Shows an error, and points at its place if it is a fault in the search box. */
export function complain(error) {
  problem.hidden = false;
  problem.firstElementChild.textContent = error.message;
  if (Number.isInteger(error.position)) {
    const box = document.querySelector("#text");
    const place = [...box.value].slice(0, error.position).join("").length;
    box.focus();
    box.setSelectionRange(place, place + 1);
  }
}

export function clearProblem() {
  problem.hidden = true;
  problem.firstElementChild.textContent = "";
}

problem.querySelector("button").addEventListener("click", clearProblem);
