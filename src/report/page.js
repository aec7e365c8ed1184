// @ts-check
"use strict";

/** @param {string} wanted */
function showMatches(wanted) {
  document.querySelectorAll("details").forEach((group) => {
    let found = 0;
    group.querySelectorAll("li").forEach((item) => {
      item.hidden = !(item.textContent || "").toLowerCase().includes(wanted);
      found += item.hidden ? 0 : 1;
    });
    group.open = wanted !== "" && found > 0;
    group.querySelectorAll(".found").forEach((label) => {
      label.textContent = wanted === "" ? "" : `(${found} found)`;
    });
  });
}

/** @param {HTMLButtonElement} button */
function copyNeighbour(button) {
  const text = button.previousElementSibling;
  const selection = window.getSelection();
  if (text === null || selection === null) return;
  // Where the browser refuses the clipboard, the text is at least selected.
  selection.selectAllChildren(text);
  button.textContent = "Selected";
  if (navigator.clipboard === undefined) return;
  navigator.clipboard.writeText(text.textContent || "").then(
    () => (button.textContent = "Copied"),
    (refusal) => (button.title = String(refusal))
  );
}

document.querySelectorAll("input").forEach((search) => {
  search.addEventListener("input", () => showMatches(search.value.trim().toLowerCase()));
});
document.querySelectorAll("button").forEach((button) => {
  button.addEventListener("click", () => copyNeighbour(button));
});
