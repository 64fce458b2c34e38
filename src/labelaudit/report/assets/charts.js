// The overview's heat map, histogram and map of rows.

const HEAT_CLASSES = 20;
const short = new Intl.NumberFormat("en", { notation: "compact" });

function drawHeatMap(choosePair, all = false) {
  const { order, moves } = data.heat;
  const codes = order.slice(0, all ? order.length : HEAT_CLASSES);
  if (codes.length === data.classes.length && !all) codes.sort((a, b) => a - b);
  const counts = new Map(moves.map(([given, suggested, n]) => [`${given} ${suggested}`, n]));
  const size = codes.length <= 5 ? "large" : codes.length <= 12 ? "medium" : all ? "tiny" : "small";

  const cell = (given, suggested) => {
    const n = counts.get(`${given} ${suggested}`);
    if (!n) return html("td", { class: given === suggested && "same" });
    const heat = n / moves[0][2];
    const title = `${labelOf(given)} → ${labelOf(suggested)}: ${plural(n, "row")}`;
    const attributes = { title, "aria-label": title, click: () => choosePair(given, suggested) };
    const shade = { class: `heat-${Math.ceil(5 * heat)}` };
    const text = size === "large" ? commas(n) : size === "tiny" && n > 99 ? "" : short.format(n);
    return html("td", {}, html("button", { ...attributes, ...shade }, text));
  };
  const name = (code, scope) =>
    html("th", { scope, title: labelOf(code) }, html("span", {}, cut(labelOf(code), 32)));
  const upright = codes.some((code) => labelOf(code).length > (size === "large" ? 10 : 2));
  const corner = html("td", { class: "corner" }, "Suggested →", html("br"), "Given ↓");
  const table = html(
    "table",
    {
      class: `heat ${size}-cells ${upright ? "upright" : ""}`,
      style: { "--classes": codes.length },
    },
    html(
      "thead",
      {},
      html(
        "tr",
        {},
        corner,
        codes.map((code) => name(code, "col")),
      ),
    ),
    html(
      "tbody",
      {},
      codes.map((a) =>
        html(
          "tr",
          {},
          name(a, "row"),
          codes.map((b) => cell(a, b)),
        ),
      ),
    ),
  );
  put(byId("heat"), moves.length ? table : html("p", { class: "empty" }, "No row is flagged."));

  const partial = codes.length < data.classes.length && moves.length > 0;
  const whole = order.length === data.classes.length ? "all " : "";
  put(byId("heat-note"), partial && `These are the ${codes.length} most confused classes.`);
  const toggle = byId("heat-all");
  put(toggle, `Show ${all ? HEAT_CLASSES : whole + order.length} classes`);
  toggle.hidden = order.length <= HEAT_CLASSES || !moves.length;
  toggle.onclick = () => drawHeatMap(choosePair, !all);
  drawPairs(size === "small" ? moves.slice(0, 18) : [], choosePair);
}

function drawPairs(moves, choosePair) {
  const rows = moves.map(([given, suggested, n]) =>
    html(
      "button",
      { class: "pair", click: () => choosePair(given, suggested) },
      move({ given, suggested }),
      html("b", {}, commas(n)),
    ),
  );
  put(byId("pairs"), html("h3", {}, "Commonest pairs"), rows).hidden = !rows.length;
}

function drawHistogram(width, height) {
  const counts = data.histogram;
  const totals = counts[0].map((_, bin) => sum(counts.map((level) => level[bin])));
  const decades = Math.max(1, Math.ceil(Math.log10(Math.max(1, ...totals))));
  const [left, right, top, bottom] = [40, width - 10, 8, height - 24];
  const x = (share) => left + share * (right - left);
  const y = (n) => bottom - ((Math.log10(n) + 0.3) / (decades + 0.3)) * (bottom - top);

  const grid = Array.from({ length: decades + 1 }, (_, power) => [
    svg("path", { class: "rule", d: `M${left} ${y(10 ** power)}H${right}` }),
    svg("text", { x: left - 8, y: y(10 ** power) + 4, class: "end" }, short.format(10 ** power)),
  ]);
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((at) => svg("text", { x: x(at), y: height - 6 }, at));
  const bars = totals.map((_, bin) => {
    const [from, to] = [bin / totals.length, (bin + 1) / totals.length];
    // Flagged rows lie lowest, where a logarithmic scale leaves them room.
    return counts.map((level, at) => {
      if (!level[bin]) return null;
      const peak = y(sum(counts.slice(at).map((lower) => lower[bin])));
      const box = { x: x(from) + 1, y: peak, width: x(to) - x(from) - 2, height: bottom - peak };
      const title = `${data.levels[at]}, from ${from} to ${to}: ${plural(level[bin], "row")}`;
      return svg("rect", { ...box, class: `level-${at}` }, svg("title", {}, title));
    });
  });
  const label = { role: "img", "aria-label": "Histogram of suspicion" };
  return svg("svg", { width, height, ...label }, grid, ticks, bars);
}

const colourOf = (code) => data.palette[code % data.palette.length];

function drawMap(width, height, chooseRow) {
  const { points, codes, flagged, ellipses, islands } = data.map;
  const nSound = points.length - flagged.length;
  const [[x, xScale], [y, yScale]] = [fitAxis(0, 12, width - 12), fitAxis(1, height - 12, 20)];
  const dots = data.palette.map(() => []);
  points.slice(0, nSound).forEach(([px, py], i) => {
    dots[codes[i] % dots.length].push(`M${x(px).toFixed(1)} ${y(py).toFixed(1)}h0`);
  });
  const dot = nSound > 2500 ? 3 : nSound > 600 ? 4 : 6;
  const clouds = dots.map((d, code) =>
    svg("path", { class: "dots", d: d.join(""), stroke: colourOf(code), "stroke-width": dot }),
  );
  const outlines = ellipses.map(([code, cx, cy, rx, ry, angle]) => {
    const transform = `translate(${x(cx)} ${y(cy)}) scale(${xScale} ${yScale}) rotate(${angle})`;
    const shape = { rx, ry, transform, stroke: colourOf(code), fill: colourOf(code) };
    return svg("ellipse", shape, svg("title", {}, labelOf(code)));
  });
  const queued = new Map(data.items.map((item) => [item.position, item]));
  const r = flagged.length > 50 ? 4.2 : 5.5;
  const marks = flagged.map((position, i) => {
    const [[px, py], code, item] = [points[nSound + i], codes[nSound + i], queued.get(position)];
    const d = `M${x(px)} ${y(py) - r}l${r} ${r} ${-r} ${r} ${-r} ${-r}z`;
    const title =
      labelOf(code) + (item ? ` → ${labelOf(item.suggested)}, ${placeOf(position)}` : "");
    const link = item ? { class: "mark linked", click: () => chooseRow(item) } : { class: "mark" };
    return svg("path", { d, fill: colourOf(code), ...link }, svg("title", {}, title));
  });
  const names = islands && nameIslands(x, y, width);
  const label = { role: "img", "aria-label": "Map of the rows, with the flagged ones marked" };
  return svg("svg", { width, height, ...label }, clouds, outlines, marks.reverse(), names);
}

/** A function from one coordinate to pixels, and its slope. Far strays are held at the edge. */
function fitAxis(axis, from, to) {
  const values = data.map.points.map((point) => point[axis]).sort((a, b) => a - b);
  const strays = Math.floor(values.length / 500);
  const [low, high] = [values[strays] - 0.5, values.at(-1 - strays) + 0.5];
  const slope = (to - from) / (high - low);
  return [(value) => from + slope * (Math.min(Math.max(value, low), high) - low), slope];
}

/** Names for as many islands as have room, those with the most flags first. */
function nameIslands(x, y, width) {
  const placed = [];
  const byFlags = (a, b) => data.flaggedByClass[b[0]] - data.flaggedByClass[a[0]];
  for (const [code, cx, cy, rx, ry] of [...data.map.ellipses].sort(byFlags)) {
    const text = cut(labelOf(code), 24);
    const half = 3.3 * text.length + 6;
    const above = Math.max(y(cy + Math.sqrt(rx * ry)) - 7, 12);
    const box = { x: Math.min(Math.max(x(cx), half), width - half), y: above, half, text };
    const near = (other) =>
      Math.abs(other.x - box.x) < other.half + half + 8 && Math.abs(other.y - box.y) < 22;
    if (!placed.some(near)) placed.push(box);
  }
  return placed.map((box) => svg("text", { class: "island", x: box.x, y: box.y }, box.text));
}

function drawOverview({ choosePair, chooseRow }) {
  drawHeatMap(choosePair);
  const charts = { histogram: drawHistogram, map: (w, h) => drawMap(w, h, chooseRow) };
  for (const [id, draw] of Object.entries(charts)) {
    new ResizeObserver(([{ target, contentRect }]) => {
      if (contentRect.width) put(target, draw(contentRect.width, contentRect.height));
    }).observe(byId(id));
  }
  const key = (label, code) =>
    html(
      "span",
      {},
      html("i", { class: "dot", style: { background: colourOf(code) } }),
      cut(label, 40),
    );
  put(byId("map-legend"), data.classes.length <= data.palette.length && data.classes.map(key));
  for (const button of byId("classes").querySelectorAll("button")) {
    button.onclick = () => choosePair(button.dataset.class, "");
  }
}
