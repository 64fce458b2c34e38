// The map of the rows.

const colourOf = (code) => data.palette[code % data.palette.length];

function drawMap(width, height) {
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
  const queued = new Map(
    data.topics.queue.items.flatMap((item) => item.keys.map(([position]) => [position, item])),
  );
  const r = flagged.length > 50 ? 4.2 : 5.5;
  const marks = flagged.map((position, i) => {
    const [[px, py], code, item] = [points[nSound + i], codes[nSound + i], queued.get(position)];
    const d = `M${x(px)} ${y(py) - r}l${r} ${r} ${-r} ${r} ${-r} ${-r}z`;
    // A row that is not in this page must neither look like a link nor cover one.
    if (!item) return svg("path", { d, stroke: colourOf(code), class: "mark absent" });
    const title = `${item.given} → ${item.suggested}, ${placeOf(position)}`;
    const link = { class: "mark linked", click: () => go("review", { row: position }) };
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
  const byFlags = (a, b) => data.classCounts.flagged[b[0]] - data.classCounts.flagged[a[0]];
  for (const [code, cx, cy, rx, ry] of [...data.map.ellipses].sort(byFlags)) {
    const text = labelName(labelOf(code), 24);
    const half = 3.6 * widthOf(text) + 6;
    const above = Math.max(y(cy + Math.sqrt(rx * ry)) - 7, 12);
    const box = { x: Math.min(Math.max(x(cx), half), width - half), y: above, half, text };
    const near = (other) =>
      Math.abs(other.x - box.x) < other.half + half + 8 && Math.abs(other.y - box.y) < 22;
    if (!placed.some(near)) placed.push(box);
  }
  return placed.map((box) => svg("text", { class: "island", x: box.x, y: box.y }, box.text));
}
