// The most similar rows with the given label, and with the suggested one.

function drawSimilar(item) {
  if (TOPICS[item.topic].blind) return hasGrid && grid(item);
  const sides = SIDES.map((side, at) => item[side] !== "" && cards(item, side, at));
  return [hasCards && html("div", { class: "sides" }, sides), hasGrid && grid(item)];
}

function sideTitle(item, side) {
  return [
    narrow.matches ? "Similar: " : "Similar rows labelled ",
    html("bdi", {}, labelName(item[side], narrow.matches ? 20 : 60)),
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
    positions.map((position, rank) => ({ position, edge: rank ? "" : "first" })),
  );
  const line = ({ name, at }) => {
    const cited = item.cited.includes(at);
    const cell = ({ position, edge }) => {
      const text = data.rows[position].cells[at];
      const classes = `${edge} ${text === own[at] ? "equal" : ""}`;
      return html("td", { class: classes, title: text }, cellText(text));
    };
    const mine = html("td", { class: "mine", title: own[at] }, cellText(own[at]));
    return html("tr", { class: cited && "cited" }, html("th", { title: name }, name), mine, others.map(cell));
  };
  const titles = sides.map(([side, { length }]) =>
    html("th", { class: `${side} first title`, colspan: length }, sideTitle(item, side)),
  );
  const places = others.map(({ position, edge }) => html("td", { class: edge }, source(position)));
  const table = html(
    "table",
    { class: "compare" },
    html(
      "thead",
      {},
      html("tr", {}, html("td", { class: "names" }), html("th", { class: "mine" }, "This row"), titles),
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
    others.length > 0 &&
      html("p", { class: "muted small" }, "Grey: the same as in this row. ● Named in the reason."),
  ];
}
