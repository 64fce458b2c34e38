// The keyboard and the pointer. One gesture makes at most one decision, on a row that was seen.

const DECIDING_KEYS = { k: "keep", a: "accept", r: "relabel", d: "drop", u: "undo" };
const MOVING_KEYS = {
  ArrowLeft: "previous",
  ArrowUp: "previous",
  ArrowRight: "next",
  ArrowDown: "next",
};
// What the second half of a double click must not land on.
const DECIDING = ".actions button:not(#previous, #next, #undo), #item button, #accept-all, dialog *";
// Touch screens do not all count taps, so two this close in milliseconds are a double one.
const DOUBLE_TAP = 350;

function focusRow() {
  byId("item").focus({ preventScroll: true });
}

/** The Latin letter of a key. On another script's layout, it is the one in the same place. */
function letterOf({ key, code }) {
  const latin = /^[\p{sc=Latin}\p{N}\p{P}\p{S}\s]+$/u.test(key) && key !== "Process";
  return (latin ? key : code.replace("Key", "")).toLowerCase();
}

function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  if (event.repeat && (key === "Enter" || key === " ") && target.matches("button")) {
    return event.preventDefault();
  }
  if (byId("review-view").hidden || document.querySelector("dialog[open]")) return;
  if (target.matches("input, select")) {
    if (key === "Enter" && !event.isComposing) focusRow();
    return;
  }
  const letter = letterOf(event);
  const button = byId(event.shiftKey && letter === "a" ? "accept-all" : DECIDING_KEYS[letter]);
  if (key === "/" || (key === "." && event.code === "Slash")) byId("search").focus();
  else if (MOVING_KEYS[key]) byId(MOVING_KEYS[key]).click();
  else if (!button) return;
  else if (!event.repeat && !button.hidden) button.click();
  event.preventDefault();
}

function startInput() {
  let lastTap = -Infinity;
  const onClick = (event) => {
    if (!event.detail) return; // from the keyboard
    const quickTap = event.pointerType === "touch" && event.timeStamp - lastTap < DOUBLE_TAP;
    lastTap = event.timeStamp;
    if ((event.detail > 1 || quickTap) && event.target.closest(DECIDING)) event.stopPropagation();
    // A button that kept the focus would be pressed again by Space, which is meant to scroll.
    if (event.target.closest("#review-view button")) focusRow();
  };
  addEventListener("click", onClick, { capture: true });
  addEventListener("keydown", onKey);
  // After a choice by mouse, letters decide rows again. After one by keyboard, they go on choosing.
  for (const select of document.querySelectorAll(".filters select")) {
    select.onpointerdown = () => (select.onchange = focusRow);
    select.onkeydown = () => (select.onchange = null);
  }
}
