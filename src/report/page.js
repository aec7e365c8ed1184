// @ts-check
"use strict";

const MILLISECONDS_TO_SHOW_COPIED = 2000;

/** @param {string} wanted */
function showMatches(wanted) {
  let foundInAll = 0;
  document.querySelectorAll("details.group").forEach((group) => {
    let found = 0;
    group.querySelectorAll("li").forEach((item) => {
      item.hidden = !(item.textContent || "").toLowerCase().includes(wanted);
      found += item.hidden ? 0 : 1;
    });
    foundInAll += found;
    group.toggleAttribute("open", wanted !== "" && found > 0);
    group.querySelectorAll(".found").forEach((label) => {
      label.textContent = wanted === "" ? "" : `(${found} found)`;
    });
  });
  document.querySelectorAll("#no-match ~ .fold").forEach((fold) => fold.toggleAttribute("open", wanted !== ""));
  document.querySelectorAll("#no-match").forEach((label) => {
    label.textContent = wanted === "" || foundInAll > 0 ? "" : `No metric in this report matches "${wanted}".`;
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
  window.setTimeout(() => (button.textContent = "Copy"), MILLISECONDS_TO_SHOW_COPIED);
  if (navigator.clipboard === undefined) return;
  navigator.clipboard.writeText(text.textContent || "").then(
    () => (button.textContent = "Copied"),
    (refusal) => (button.title = String(refusal))
  );
}

/** @param {HTMLButtonElement} button */
function saveReport(button) {
  const report = document.getElementById("report");
  if (report === null) return;
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([report.textContent || ""], { type: "application/json" }));
  link.download = button.dataset.name || "report.json";
  link.click();
}

document.querySelectorAll("input").forEach((search) => {
  search.addEventListener("input", () => showMatches(search.value.trim().toLowerCase()));
});
document.querySelectorAll("button").forEach((button) => {
  button.addEventListener("click", () => (button.id === "save" ? saveReport(button) : copyNeighbour(button)));
});
