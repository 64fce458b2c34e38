// Labels that are sets of tags, each named by one text. kinds/class.js describes the entry.

const tagsIn = (label) => (label && label !== data.noTags ? label.split(data.joiner) : []);

KINDS.tags = {
  labels: () => [],
  proposal: (item) => [drawLabels(item), drawSwitches(item)],
  evidence: drawSimilar,
  choices: tagChoices,
  countFlagged: () => data.nFlagged,
  where: whereByTag,
  drawCharts() {
    for (const button of byId("tags").querySelectorAll("button")) {
      button.addEventListener("click", () => go("review", { search: button.textContent }));
    }
  },
  spell: (label) => `label:${JSON.stringify(tagsIn(label))}`,
};

/** The tags as the switches stand: as they were left, as decided, or as suggested. */
function switched(item) {
  const decided = decisions.of(item);
  if (item.draft && item.draft.step === decided?.step) return item.draft.label;
  return decided?.label || item.suggested || item.given;
}

/** The set with one tag switched. Its tags keep the column's order, so equal sets have one name. */
function withSwitch(label, tag) {
  const tags = new Set(tagsIn(label));
  if (!tags.delete(tag)) tags.add(tag);
  const place = (name) => data.tags.indexOf(name) >>> 0; // a new tag comes last
  return [...tags].sort((a, b) => place(a) - place(b)).join(data.joiner) || data.noTags;
}

function drawSwitches(item) {
  const label = switched(item);
  // A spot check shows no suggestion.
  const [given, suggested, on] = [item.given, item.suggested || item.given, label].map(tagsIn);
  const button = (tag) => {
    const click = () => {
      item.draft = { label: withSwitch(label, tag), step: decisions.of(item)?.step };
      review.draw();
    };
    const missing = suggested.includes(tag) && !given.includes(tag) && "missing";
    const note = missing || (given.includes(tag) && !suggested.includes(tag) && "extra");
    const words = [html("bdi", {}, tag), note && html("span", { class: "muted small" }, note)];
    return html("button", { "aria-pressed": `${on.includes(tag)}`, click }, words);
  };
  return html(
    "div",
    { class: "switches", role: "group", "aria-label": "Tags to switch on and off" },
    [...new Set([...given, ...suggested, ...on])].map(button),
    html("button", { class: "link", click: () => byId("relabel").click() }, "Another tag…"),
    html("button", { id: "save-tags", class: "primary", click: () => review.relabel(label) }, "Save these tags"),
  );
}

/** Each choice is the row's tags as they are switched, with one more or one fewer. */
function tagChoices(typed, item) {
  const [label, wanted] = [switched(item), fold(typed)];
  const score = (tag) => (fold(tag) === wanted) + fold(tag).startsWith(wanted);
  const tags = data.tags.filter((tag) => fold(tag).includes(wanted)).sort((a, b) => score(b) - score(a));
  const choices = tags.slice(0, 200).map((tag) => ({ label: withSwitch(label, tag) }));
  if (!typed || tags.some((tag) => fold(tag) === wanted)) return { choices };
  if (data.wholeTags && !/^\d+$/.test(typed)) return { choices, refusal: "A tag must be a whole number." };
  if (data.separator && typed.includes(data.separator)) {
    return { choices, refusal: `A tag cannot hold “${data.separator}”.` };
  }
  return { choices: [...choices, { label: withSwitch(label, typed), fresh: true }] };
}

function whereByTag() {
  const rows = [...byId("tags").tBodies[0].rows];
  return ["missing", "extra"].flatMap((way) => {
    const [worst] = rows.toSorted((a, b) => b.dataset[way] - a.dataset[way]);
    const [n, tag] = [Number(worst.dataset[way]), worst.cells[0].textContent];
    const link = reviewLink({ search: tag }, {}, html("bdi", {}, cut(tag, 40)));
    return n ? [[`Most often ${way}: `, link, `, in ${plural(n, "row")}`]] : [];
  });
}
