// One row under review, beside the most similar rows of its given and suggested classes.

const SIDES = ["given", "suggested"];
const narrow = matchMedia("(max-width: 640px)");
const fields = data.fields.map((field, at) => ({ ...field, at }));
const proseFields = fields.filter((field) => field.prose);
const shortFields = fields.filter((field) => !field.prose);
const hasImages = Object.values(data.rows).some((row) => "image" in row);
// Prose and pictures are set as cards, and a few short cells fit under them. Others need a grid.
const hasCards = hasImages || proseFields.length > 0;
const hasGrid = shortFields.length > (hasCards ? 3 : 0);

function chip(item, side) {
  const label = labelOf(item[side]);
  return html("bdi", { class: `chip ${side}`, title: label }, label);
}

function move(item) {
  return html("span", { class: "move" }, chip(item, "given"), "→", chip(item, "suggested"));
}

function badge(item, decision, { whole = false } = {}) {
  const [kind, verb, rest] = describe(item, decision);
  return html("span", { class: `badge ${kind}` }, verb, whole && cut(rest, 50));
}

function drawItem(item, decision) {
  const labelled = (side, title) => html("div", {}, html("h3", {}, title), chip(item, side));
  return [
    html(
      "p",
      { class: "facts" },
      html("b", {}, placeOf(item.position)),
      html("span", {}, html("i", { class: `swatch level-${item.level}` }), data.levels[item.level]),
      html("span", {}, `Suspicion ${item.suspicion.toFixed(2)}`),
      decision ? badge(item, decision, { whole: true }) : null,
    ),
    html(
      "div",
      { class: "subject" },
      hasImages && picture(data.rows[item.position]),
      html(
        "div",
        {},
        hasCards && html("div", { class: "own" }, cardText(item.position)),
        html(
          "div",
          { class: "labels" },
          labelled("given", "Given"),
          html("span", { class: "arrow" }, "→"),
          labelled("suggested", "Suggested"),
        ),
        item.reason && html("p", { class: "reason" }, html("b", {}, "Why: "), item.reason),
      ),
    ),
    hasCards &&
      html(
        "div",
        { class: "sides" },
        SIDES.map((side, at) => cards(item, side, at)),
      ),
    hasGrid && grid(item),
  ];
}

function picture(row) {
  if (!row.image) return html("span", { class: "picture missing" }, "No image");
  // Only tiny images are stored as PNG, and smoothing would blur them.
  const kind = row.image.startsWith("data:image/png") ? "picture pixels" : "picture";
  return html("img", { class: kind, src: row.image, alt: "The row's image" });
}

function cardText(position) {
  const { cells } = data.rows[position];
  const prose = proseFields.map(({ name, at }) => [
    proseFields.length > 1 && html("h3", {}, name),
    html("p", { class: "prose", dir: "auto" }, cells[at] || "—"),
  ]);
  const short = hasGrid ? [] : shortFields.map(({ name, at }) => `${name}: ${cells[at] || "—"}`);
  return [prose, short.length > 0 && html("p", { class: "muted small" }, short.join(" · "))];
}

function source(position) {
  const doubt = data.rows[position].flagged && html("em", {}, "flagged too");
  return html("span", { class: "place" }, placeOf(position), " ", doubt);
}

function sideTitle(item, side) {
  return [
    narrow.matches ? "Similar: " : "Similar rows labelled ",
    html("bdi", {}, cut(labelOf(item[side]), 60)),
  ];
}

function cards(item, side, at) {
  const card = (position) =>
    html("li", {}, hasImages && picture(data.rows[position]), cardText(position), source(position));
  const found = item.similar[at];
  return html(
    "section",
    { class: `side ${side}` },
    html("h3", {}, sideTitle(item, side)),
    html("ul", { class: hasImages && "gallery" }, found.map(card)),
    !found.length && html("p", { class: "muted small" }, "No other row has this label."),
  );
}

function grid(item) {
  const own = data.rows[item.position].cells;
  const fitting = (at) => item.similar[at].slice(0, narrow.matches ? 1 : undefined);
  const sides = SIDES.map((side, at) => [side, fitting(at)]).filter(([, all]) => all.length);
  const others = sides.flatMap(([, positions]) =>
    positions.map((position, rank) => ({ position, kind: rank ? "" : "first" })),
  );
  const line = ({ name, at }) => {
    const cited = item.cited.includes(at);
    const cell = ({ position, kind }) => {
      const text = data.rows[position].cells[at];
      return html("td", { class: `${kind} ${text === own[at] ? "equal" : ""}` }, text || "—");
    };
    const mine = html("td", { class: "mine" }, own[at] || "—");
    return html("tr", { class: cited && "cited" }, html("th", {}, name), mine, others.map(cell));
  };
  const titles = sides.map(([side, { length }]) =>
    html("th", { class: `${side} first title`, colspan: length }, sideTitle(item, side)),
  );
  const places = others.map(({ position, kind }) => html("td", { class: kind }, source(position)));
  const table = html(
    "table",
    { class: "compare" },
    html(
      "thead",
      {},
      html("tr", {}, html("td"), html("th", { class: "mine" }, "This row"), titles),
      html(
        "tr",
        {},
        html("td"),
        html("td", { class: "mine" }, html("span", { class: "place" }, placeOf(item.position))),
        places,
      ),
    ),
    html("tbody", {}, shortFields.map(line)),
  );
  return [
    html("div", { class: "scroll" }, table),
    html("p", { class: "muted small" }, "Grey: the same as in this row. ● Named in the reason."),
  ];
}
