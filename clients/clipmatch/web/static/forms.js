// The search box, forms that change the view's address, and forms that ask the server to do something.
import { complain, request } from "./api.js";
import { address, addressOf, go, show } from "./router.js";

const TYPING_MS = 200;
const box = document.querySelector("#text");
let typing = null;
let isPosting = false;

/** Typing narrows the library's grid. Enter searches for everything that the text may mean. */
box.addEventListener("input", () => {
  clearTimeout(typing);
  if (address().name !== "library") return;
  const url = addressOf("library", box.value.trim() ? { name: box.value } : {});
  typing = setTimeout(() => go(url, { replace: address().parameters.has("name"), focus: false }), TYPING_MS);
});

document.addEventListener("addresschange", () => {
  const { parameters } = address();
  if (document.activeElement === box && typing) return void (typing = null);
  clearTimeout(typing);
  box.value = parameters.get("text") ?? parameters.get("name") ?? "";
});

function refine(form) {
  const { name, parameters } = address();
  for (const [key, value] of new FormData(form)) {
    if (value) parameters.set(key, value);
    else parameters.delete(key);
  }
  go(addressOf(name, parameters));
}

async function post(form, submitter) {
  if (isPosting) return;
  isPosting = true;
  try {
    const response = await request(form.dataset.post, { method: "POST", body: new FormData(form, submitter) });
    const { go: next } = await response.json();
    await (next ? go(`#${next}`) : show());
  } catch (error) {
    complain(error);
  }
  isPosting = false;
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.dataset.post) return post(form, event.submitter);
  if ("refine" in form.dataset) return refine(form);
  clearTimeout(typing);
  typing = null;
  go(box.value.trim() ? addressOf("find", { text: box.value }) : "#library");
});
