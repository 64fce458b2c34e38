// The item under review.

const SIDES = ["given", "suggested"];

/** Its parts from top to bottom. Each is a function from the item to nodes. */
const ITEM_PARTS = [drawFacts, drawSubject, drawTwin, drawCopies, drawRivals, (item) => kind().evidence(item)];

function chip(label, side, width) {
  return html("bdi", { class: `chip ${side}`, title: label }, labelName(label, width));
}

function move({ given, suggested }, width, { stacked = false } = {}) {
  const to = suggested !== "" && ["→", chip(suggested, "suggested", width)];
  return html("span", { class: stacked ? "move stacked" : "move" }, chip(given, "given", width), to);
}

function badge(item, { whole = false } = {}) {
  const [action, verb, rest] = describe(decisions.of(item));
  return html("span", { class: `badge ${action}` }, verb, whole && rest);
}

function drawFacts(item) {
  const { hint } = TOPICS[item.topic];
  const clear = html("button", { class: "link", click: () => review.clear() }, "Clear");
  const facts = html(
    "p",
    { class: "facts" },
    html("b", {}, placeOf(item.position)),
    item.keys.length > 1 && html("span", {}, `and ${commas(item.keys.length - 1)} more`),
    item.given !== "" && !TOPICS[item.topic].blind && [
      html("span", {}, html("i", { class: `swatch level-${item.level}` }), data.levels[item.level]),
      html("span", {}, `Suspicion ${item.suspicion.toFixed(2)}`),
    ],
    decisions.of(item) && [badge(item, { whole: true }), clear],
  );
  return [facts, hint && html("p", { class: "muted" }, hint)];
}

function drawSubject(item) {
  const text = html(
    "div",
    {},
    hasCards && html("div", { class: "own" }, cardText(item.position)),
    kind().proposal(item),
    item.reason !== "" && html("p", { class: "reason" }, html("b", {}, "Why: "), item.reason),
  );
  return html("div", { class: "subject" }, hasImages && picture(data.rows[item.position]), text);
}

/** The given label and the suggested one, in full. */
function drawLabels(item) {
  const labelled = (side, title) =>
    html("div", {}, html("h3", {}, title), chip(item[side], side, Infinity));
  const arrow = html("span", { class: "arrow" }, "→");
  const title = item.level || item.given === "" ? "Suggested" : "Next best";
  const suggestion = item.suggested !== "" && [arrow, labelled("suggested", title)];
  return html("div", { class: "labels" }, labelled("given", "Given"), suggestion);
}

/** Every other row that the decision applies to. */
function drawCopies(item) {
  if (item.keys.length === 1) return null;
  const title = html("b", {}, `One decision for ${plural(item.keys.length, "row")}. The others:`);
  const apart = html("button", { class: "link", click: () => review.split() }, "Decide one by one");
  const rows = item.keys.slice(1).map(([position]) => alikeRow(item, position));
  return alikeRows("copies", [title, apart], rows);
}

function drawTwin(item) {
  if (!item.twin) return null;
  const row = rowBeside(item, item.twin, item.twin.place, item.twin.label || null);
  return alikeRows("twin", html("b", {}, "In the reference"), row);
}

function drawRivals(item) {
  if (!item.rivals) return null;
  const rows = item.rivals.map(([position, label]) => alikeRow(item, position, label));
  return alikeRows("rivals", html("b", {}, "Alike, but labelled differently"), rows);
}

function alikeRows(id, heading, rows) {
  const parts = [html("div", { class: "heading" }, heading), html("ul", {}, rows)];
  return html("section", { id, class: "alike" }, parts);
}

function alikeRow(item, position, label) {
  return rowBeside(item, data.rows[position], placeOf(position), label);
}

/** A row beside the item's own: its prose and picture, and the short cells that differ. */
function rowBeside(item, row, place, label) {
  const own = data.rows[item.position];
  const differences = shortFields
    .filter(({ at }) => row.cells[at] !== own.cells[at])
    .map(({ name, at }) => [`${name}: `, html("mark", {}, row.cells[at] || "—"), "\u2003"]);
  const prose = proseFields.map(({ at }) => html("p", { class: "prose", dir: "auto" }, row.cells[at]));
  const short = differences.length ? differences : !hasCards && "The same in every cell shown";
  return html(
    "li",
    {},
    html("span", { class: "place" }, place),
    hasImages && picture(row),
    html("div", {}, prose, html("p", { class: "muted" }, short)),
    label != null && chip(label, "suggested", 40),
  );
}
