// @ts-check
"use strict";

const MILLISECONDS_TO_SHOW_COPIED = 2000;
const MOST_GROUPS_NAMED = 6;

/**
 * @param {string} wanted
 * @param {string[]} groups those that have a match
 */
function describeMatches(wanted, groups) {
  if (wanted === "") return "";
  if (groups.length === 0) return `No metric in this report matches "${wanted}".`;
  return `Found in ${groups.length > MOST_GROUPS_NAMED ? `${groups.length} lists` : groups.join(", ")}.`;
}

/** @param {string} wanted */
function showMatches(wanted) {
  /** @type {string[]} */
  const withMatch = [];
  document.querySelectorAll("details.group").forEach((group) => {
    let found = 0;
    group.querySelectorAll("li").forEach((item) => {
      item.hidden = !(item.textContent || "").toLowerCase().includes(wanted);
      found += item.hidden ? 0 : 1;
    });
    if (found > 0) withMatch.push(group.getAttribute("data-name") || "");
    group.toggleAttribute("hidden", found === 0);
    group.toggleAttribute("open", wanted !== "" && found > 0);
    group.querySelectorAll(".found").forEach((label) => {
      label.textContent = wanted === "" ? "" : `(${found} found)`;
    });
  });
  document.querySelectorAll("#no-match ~ .fold").forEach((fold) => fold.toggleAttribute("open", wanted !== ""));
  document.querySelectorAll("#no-match").forEach((label) => (label.textContent = describeMatches(wanted, withMatch)));
}

/**
 * A browser would break a line at any hyphen, as in "-" and "-out".
 * @param {Element} command
 */
function keepWordsWhole(command) {
  const pieces = (command.textContent || "").split(/(\s+)/);
  command.textContent = "";
  for (const piece of pieces) {
    const isOption = piece.startsWith("-");
    command.append(isOption ? Object.assign(document.createElement("span"), { className: "word", textContent: piece }) : piece);
  }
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
  const filter = () => showMatches(search.value.trim().toLowerCase());
  search.addEventListener("input", filter);
  // After Back, the browser puts the text into the box again, later than this event and with none of its own.
  window.addEventListener("pageshow", () => window.setTimeout(() => search.value !== "" && filter()));
});
document.querySelectorAll(".command, .rows td").forEach(keepWordsWhole);
window.addEventListener("beforeprint", () => {
  document.querySelectorAll(".reproducer").forEach((fold) => fold.toggleAttribute("open", true));
});
document.querySelectorAll("button").forEach((button) => {
  button.addEventListener("click", () => (button.id === "save" ? saveReport(button) : copyNeighbour(button)));
});
