// Wiring: views, dialogs, the keyboard and the download.

const review = new Review();

function showView() {
  const current = location.hash === "#review" ? "review" : "overview";
  for (const view of ["overview", "review"]) {
    byId(`${view}-view`).hidden = view !== current;
    byId(`to-${view}`).ariaCurrent = view === current ? "page" : null;
  }
  document.body.dataset.view = current;
  focusRow();
}

function focusRow() {
  byId("item").focus({ preventScroll: true });
}

function openReview(filters, item) {
  location.hash = "review";
  showView();
  review.setFilters(filters);
  if (item) review.show(item);
}

function chooseLabel() {
  const [dialog, input, list] = ["relabel-dialog", "label-search", "label-choices"].map(byId);
  let choices, active;
  const choose = (label) => {
    dialog.close();
    review.relabel(label);
  };
  const draw = () => {
    const option = ({ label, fresh }, i) =>
      html(
        "div",
        {
          id: `choice-${i}`,
          role: "option",
          "aria-selected": `${i === active}`,
          click: () => choose(label),
        },
        fresh && html("span", { class: "muted" }, "New label: "),
        label,
      );
    put(list, choices.map(option)).children[active]?.scrollIntoView({ block: "nearest" });
    input.setAttribute("aria-activedescendant", `choice-${active}`);
  };
  input.oninput = () => {
    choices = labelChoices(input.value.trim());
    active = choices[0].fresh ? -1 : 0; // so that a typing slip and Enter do not make a class
    draw();
  };
  input.onkeydown = (event) => {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || !(by || event.key === "Enter")) return;
    event.preventDefault();
    if (!by) return choices[active] && choose(choices[active].label);
    active = Math.min(Math.max(active + by, 0), choices.length - 1);
    draw();
  };
  input.value = "";
  dialog.showModal();
  input.oninput();
}

/** The labels that hold the typed words, best match first, and the text itself if it is new. */
function labelChoices(typed) {
  const wanted = fold(typed);
  const words = wanted.split(/\s+/);
  const score = (label) =>
    (label === typed) + (fold(label) === wanted) + fold(label).startsWith(wanted);
  const found = data.classes
    .filter((label) => words.every((word) => fold(label).includes(word)))
    .sort((a, b) => score(b) - score(a))
    .slice(0, 200);
  const fresh = typed && !found.some((label) => fold(label) === wanted);
  return [...found.map((label) => ({ label })), ...(fresh ? [{ label: typed, fresh }] : [])];
}

function confirmGroup() {
  put(
    byId("group-title"),
    `Accept the suggestions for ${plural(review.undecided().length, "row")}?`,
  );
  byId("group-dialog").showModal();
  byId("confirm-group").focus();
}

function download() {
  const url = URL.createObjectURL(new Blob([review.decisions.asCsv()], { type: "text/csv" }));
  const local = new Date(Date.now() - 60_000 * new Date().getTimezoneOffset());
  const time = local.toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-");
  const timed = (text) => text.replaceAll(data.time, time);
  html("a", { href: url, download: timed(data.download) }).click();
  byId("command").textContent = timed(data.apply);
  if (data.again) byId("next-command").textContent = timed(data.again);
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
  byId("apply-dialog").showModal();
}

function switchTheme() {
  const root = document.documentElement;
  const dark = getComputedStyle(root).colorScheme === "dark";
  root.dataset.theme = dark ? "light" : "dark";
}

const BUTTONS = {
  keep: () => review.decide("action:keep"),
  accept: () => review.decide("action:accept"),
  drop: () => review.decide("action:drop"),
  relabel: chooseLabel,
  undo: () => review.undo(),
  previous: () => review.step(-1),
  next: () => review.step(1),
  clear: () => review.setFilters(),
  "accept-all": confirmGroup,
  "confirm-group": () => {
    byId("group-dialog").close();
    review.acceptAll();
  },
  download,
  theme: switchTheme,
};
const DECIDING_KEYS = { k: "keep", a: "accept", r: "relabel", d: "drop", u: "undo" };
const MOVING_KEYS = {
  ArrowLeft: "previous",
  ArrowUp: "previous",
  ArrowRight: "next",
  ArrowDown: "next",
};

function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  if (byId("review-view").hidden || document.querySelector("dialog[open]")) return;
  if (target.matches("input, select")) {
    if (key === "Enter" && !event.isComposing) focusRow();
    return;
  }
  const letter = key.toLowerCase();
  const button = event.shiftKey && letter === "a" ? "accept-all" : DECIDING_KEYS[letter];
  if (key === "/") byId("search").focus();
  else if (MOVING_KEYS[key]) byId(MOVING_KEYS[key]).click();
  else if (!button) return;
  else if (!event.repeat) byId(button).click(); // a held key must not decide rows unseen
  event.preventDefault();
}

for (const [id, act] of Object.entries(BUTTONS)) byId(id).addEventListener("click", act);
for (const button of document.querySelectorAll("[data-close]")) {
  button.addEventListener("click", () => button.closest("dialog").close());
}
// After a choice by mouse, letters decide rows again. After one by keyboard, they go on choosing.
for (const select of document.querySelectorAll("select")) {
  select.onpointerdown = () => (select.onchange = focusRow);
  select.onkeydown = () => (select.onchange = null);
}
addEventListener("keydown", onKey);
addEventListener("hashchange", showView);
addEventListener("beforeunload", (event) => {
  if (review.decisions.unsaved && review.decisions.entries.size) event.preventDefault();
});
showView();
drawOverview({
  choosePair: (given, suggested) => openReview({ given, suggested }),
  chooseRow: (item) => openReview({}, item),
});
