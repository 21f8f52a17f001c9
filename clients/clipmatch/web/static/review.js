// The single keys of the duplicates review. Each control names its own, in aria-keyshortcuts.

document.addEventListener("keydown", (event) => {
  const view = document.querySelector("#view");
  const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || event.repeat) && /^[a-z1-9]$/i.test(event.key);
  if (!isPlain || view.ariaBusy === "true" || !view.contains(event.target)) return;
  const control = view.querySelector(`.review [aria-keyshortcuts="${event.key.toUpperCase()}"]`);
  if (!control) return;
  event.preventDefault();
  control.click();
});
