// Flagged rows by their given and suggested classes.

const HEAT_CLASSES = 20;

function drawHeatMap(all = false) {
  const { order, moves } = data.heat;
  const codes = order.slice(0, all ? order.length : HEAT_CLASSES);
  if (codes.length === data.classes.length && !all) codes.sort((a, b) => a - b);
  const counts = new Map(moves.map(([given, suggested, n]) => [`${given} ${suggested}`, n]));
  const size = codes.length <= 5 ? "large" : codes.length <= 12 ? "medium" : all ? "tiny" : "small";

  const cell = (given, suggested) => {
    const n = counts.get(`${given} ${suggested}`);
    if (!n) return html("td", { class: given === suggested && "same" });
    const title = `${labelOf(given)} → ${labelOf(suggested)}: ${plural(n, "row")}`;
    const shade = `heat-${Math.ceil((5 * n) / moves[0][2])}`;
    const text = size === "large" ? commas(n) : size === "tiny" && n > 99 ? "" : compact(n);
    const attributes = { title, "aria-label": title, class: shade };
    return html("td", {}, flagsLink(given, suggested, attributes, text));
  };
  const name = (code, scope) => {
    const text = labelName(labelOf(code), narrow.matches ? 16 : 28);
    return html("th", { scope, title: labelOf(code) }, html("span", {}, text));
  };
  const room = size === "large" && !narrow.matches ? 10 : 2;
  const upright = codes.some((code) => widthOf(labelOf(code)) > room);
  const corner = html("td", { class: "corner" }, "Suggested →", html("br"), "Given ↓");
  const head = html("tr", {}, corner, codes.map((code) => name(code, "col")));
  const body = codes.map((a) => html("tr", {}, name(a, "row"), codes.map((b) => cell(a, b))));
  const table = html(
    "table",
    {
      class: `heat ${size}-cells ${upright ? "upright" : ""}`,
      style: { "--classes": codes.length },
    },
    html("thead", {}, head),
    html("tbody", {}, body),
  );
  put(byId("heat"), moves.length ? table : html("p", { class: "empty" }, "No row is flagged."));

  const partial = codes.length < data.classes.length && moves.length > 0;
  const whole = order.length === data.classes.length ? "all " : "";
  put(
    byId("heat-note"),
    partial && `These ${codes.length} classes hold the commonest pairs. `,
    byId("heat").querySelector(":disabled") && "The rows of those in italics are not in this page.",
  );
  const toggle = byId("heat-all");
  put(toggle, `Show ${all ? HEAT_CLASSES : whole + order.length} classes`);
  toggle.hidden = order.length <= HEAT_CLASSES || !moves.length;
  toggle.onclick = () => drawHeatMap(!all);
  narrow.onchange = () => drawHeatMap(all);
  drawPairs(size === "small" ? moves.slice(0, 18) : []);
}

function drawPairs(moves) {
  const rows = moves.map(([given, suggested, n]) => {
    const pair = move({ given: labelOf(given), suggested: labelOf(suggested) }, 30);
    return flagsLink(given, suggested, { class: "pair" }, pair, html("b", {}, commas(n)));
  });
  put(byId("pairs"), html("h3", {}, "Commonest pairs"), rows).hidden = !rows.length;
}
