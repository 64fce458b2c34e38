// Labels that are numbers. kinds/class.js describes the entry.

const fiveDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 5 }).format;

/** A number in a sentence or on an axis. Times have as many fields as the column's. */
function briefly(number) {
  if (!data.clock) return fiveDigits(number);
  const steps = Math.round(Math.abs(number) * 60 ** (data.clock - 1));
  const [first, ...rest] = [3600, 60, 1].slice(-data.clock).map((size) => Math.floor(steps / size));
  return (number < 0 && steps ? "-" : "") + [first, ...rest.map((n) => `${n % 60}`.padStart(2, "0"))].join(":");
}

KINDS.number = {
  labels: () => [],
  proposal: (item) => [drawLabels(item), item.suggested !== "" && drawRange(item)],
  evidence: drawSimilar,
  choices: numberChoices,
  countFlagged: () => data.nFlagged,
  where: () =>
    data.slips.slice(0, 4).map(([slip, n]) => `${plural(n, "flagged row")}: ${slip || "far from the expected value"}`),
  drawCharts: () => drawToFit("scatter", drawScatter),
  /** Similar rows have labels of about the same size, and not the same label. */
  alike: "near ",
  /** A download names the number, which may be new to the column. */
  spell: (label) => `label:${label}`,
};

/** The given value on a line, against the range in which right values lie. */
function drawRange({ range: [low, expected, high], value }) {
  const [from, to] = [Math.min(low, value ?? low), Math.max(high, value ?? high)];
  const at = (number) => `${(100 * (number - from)) / (to - from || 1)}%`;
  const text = `Expected ${briefly(expected)}, from ${briefly(low)} to ${briefly(high)}`;
  // The words stay under the line, wherever on it the range is.
  const middle = `clamp(90px, ${at(expected)}, 100% - 90px)`;
  return html(
    "div",
    { class: "range" },
    html("i", { class: "axis" }),
    html("i", { class: "span", style: { left: at(low), width: at(from + high - low) } }),
    html("span", { class: "below", style: { left: middle } }, text),
    value != null && [
      html("i", { class: "pin", style: { left: at(value) } }),
      html("span", { class: "above", style: { left: at(value) } }, `Given ${briefly(value)}`),
    ],
  );
}

function numberChoices(typed) {
  const { pattern, example, limits } = data.typing;
  if (!new RegExp(`^(${pattern})$`, "i").test(typed)) return { choices: [], refusal: `Type ${example}.` };
  if (limits && (typed < limits[0] || typed > limits[1])) {
    return { choices: [], refusal: `The column holds numbers from ${limits[0]} to ${limits[1]}.` };
  }
  return { choices: [{ label: typed }] };
}

function drawScatter(width, height) {
  const { points, flagged } = data.scatter;
  const nUsual = points.length - flagged.length;
  const usual = points.flatMap((point, i) => (i < nUsual ? point : point[0])).sort((a, b) => a - b);
  const [least, most] = [usual[0], usual.at(-1)];
  const logarithmic = least > 0 && most / least > 30;
  const warp = (number) => (logarithmic ? Math.log(Math.max(number, least / 1e3)) : number);
  const span = warp(most) - warp(least) || 1;
  const share = (number) => Math.min(Math.max((warp(number) - warp(least)) / span / 1.2 + 1 / 12, 0), 1);
  const [left, right, top, bottom] = [70, width - 24, 20, height - 40];
  const x = (number) => left + share(number) * (right - left);
  const y = (number) => bottom - share(number) * (bottom - top);

  const ticks = [0, 1, 2, 3].map((step) => {
    const warped = warp(least) + (span * step) / 3;
    const exact = logarithmic ? Math.exp(warped) : warped;
    const unit = 10 ** Math.floor(Math.log10(logarithmic ? exact : span) - 1);
    const number = Math.round(exact / unit) * unit;
    return [
      svg("path", { class: "rule", d: `M${left} ${y(number)}H${right}` }),
      svg("text", { x: left - 8, y: y(number) + 4, class: "end" }, briefly(number)),
      svg("text", { x: x(number), y: bottom + 18 }, briefly(number)),
    ];
  });
  const queued = new Set(data.topics.queue.items.flatMap((item) => item.keys.map(([row]) => row)));
  const marks = points.map(([expected, given], i) => {
    if (i < nUsual) return svg("circle", { class: "usual", cx: x(expected), cy: y(given), r: 2 });
    const row = flagged[i - nUsual];
    const d = `M${x(expected)} ${y(given) - 5}l5 5-5 5-5-5z`;
    const open = queued.has(row) && { class: "doubted queued", click: () => go("review", { row }) };
    const title = svg("title", {}, `Given ${briefly(given)}, expected ${briefly(expected)}`);
    return svg("path", { class: "doubted", d, ...open }, title);
  });
  return svg(
    "svg",
    { width, height, role: "img", "aria-label": "Given against expected values" },
    ticks,
    svg("path", { class: "rule", d: `M${left} ${bottom}L${right} ${top}` }),
    svg("text", { x: (left + right) / 2, y: height - 4 }, "Expected"),
    svg("text", { x: left - 8, y: 11, class: "end" }, "Given"),
    marks,
  );
}
