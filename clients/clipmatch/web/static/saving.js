// Downloads. They are fetched first, because a link that fails shows the user nothing.
import { clearProblem, complain, request, setStatus } from "./api.js";

const KEPT_MS = 60_000; // until the browser has surely read it

function fileName(response) {
  const header = response.headers.get("Content-Disposition");
  const encoded = header.match(/filename\*=UTF-8''([^;]+)/);
  return encoded ? decodeURIComponent(encoded[1]) : header.match(/filename="?([^"]+)/)[1];
}

export async function save(url) {
  clearProblem();
  setStatus("Preparing the file …");
  try {
    const response = await request(url);
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: fileName(response) }).click();
    setTimeout(() => URL.revokeObjectURL(href), KEPT_MS);
  } catch (error) {
    complain(new Error(`Nothing was saved. ${error.message}`));
  }
  setStatus("");
}
