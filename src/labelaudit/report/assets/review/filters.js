// Choose a list, and narrow it down.

const FILTERS = ["search", "given", "suggested", "state"];
const STATES = {
  "": () => true,
  flagged: (item) => item.level > 0,
  likely: (item) => item.level === 2,
  open: (item) => !decisions.of(item),
  decided: (item) => decisions.of(item),
};

function readFilters() {
  return Object.fromEntries(["topic", ...FILTERS].map((id) => [id, byId(id).value]));
}

/** Set the controls, and return the items that match. What is not given is cleared. */
function applyFilters(values) {
  const topic = values.topic in data.topics ? values.topic : "queue";
  const { search = "", given = "", suggested = "", state = "" } = values;
  const chosen = { given, suggested };
  for (const [id, value] of Object.entries({ topic, search, state })) {
    if (byId(id).value !== value) byId(id).value = value;
  }
  const found = itemsOf(topic).filter(STATES[state]).filter(matcher(search));
  const has = (side) => (item) => !chosen[side] || item[side] === chosen[side];
  offerLabels("given", found.filter(has("suggested")), given);
  offerLabels("suggested", found.filter(has("given")), suggested);
  byId("review-view").classList.toggle("blind", Boolean(TOPICS[topic].blind));
  byId("clear").hidden = !(search || given || suggested || state);
  return found.filter(has("given")).filter(has("suggested"));
}

/** Offer only labels that lead to rows. */
function offerLabels(side, items, chosen) {
  const present = new Set([chosen, ...items.map((item) => item[side])]);
  const labels = kind().labels().filter((label) => present.has(label));
  const options = labels.map((value) => html("option", { value }, labelName(value, 24)));
  put(byId(side), html("option", { value: "" }, `Any ${side} label`), options).value = chosen;
  byId(side).hidden = !kind().labels().length;
}

function matcher(search) {
  const wanted = fold(search);
  if (new RegExp(`^${data.placeName} +[\\d,]+$`).test(wanted)) {
    const place = Number(wanted.replace(/\D/g, ""));
    return (item) => item.keys.some(([position]) => data.rows[position].place === place);
  }
  const words = wanted.split(/\s+/).filter(Boolean);
  return (item) =>
    words.every(
      (word) => searchText(item).includes(word) || fold(decisions.of(item)?.label ?? "").includes(word),
    );
}

const searchText = cached((item) => {
  const rows = item.keys.map(([position]) => data.rows[position]);
  const cells = rows.flatMap(({ place, cells }) => [place, ...cells]);
  return fold([item.given, item.suggested, ...cells].join(" "));
});

function startFilters(onChange) {
  const option = ([value, { items }]) =>
    html("option", { value }, `${TOPICS[value].title} (${commas(countRows(items))})`);
  const options = Object.entries(data.topics).map(option);
  put(byId("topic"), options).hidden = options.length < 2;
  byId("topic").addEventListener("input", () => onChange({ topic: byId("topic").value }));
  byId("clear").addEventListener("click", () => onChange({ topic: byId("topic").value }));
  for (const id of FILTERS) byId(id).addEventListener("input", () => onChange(readFilters()));
}
