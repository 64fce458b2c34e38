// The overview: where the trouble is, what to do next, and the charts.

const earlierEstimate = byId("estimate").textContent;

/** Draw a chart at the size of its box, now and whenever that changes. */
function drawToFit(id, draw) {
  new ResizeObserver(([{ target, contentRect }]) => {
    if (contentRect.width) put(target, draw(contentRect.width, contentRect.height));
  }).observe(byId(id));
}

/** A button that opens the review with these filters alone. */
function reviewLink(filters, attributes, ...text) {
  const click = () => go("review", filters);
  return html("button", { class: "link", ...attributes, click }, text);
}

function drawWhere() {
  const others = Object.entries(data.topics)
    .filter(([topic]) => TOPICS[topic].about)
    .map(([topic, { total }]) => [
      reviewLink({ topic }, {}, TOPICS[topic].title),
      `: ${plural(total, "row")} ${TOPICS[topic].about}`,
    ]);
  const lines = [...kind().where(), ...others];
  if (!lines.length) lines.push("No row stands out.");
  put(byId("where"), lines.map((line) => html("li", {}, line)));
}

function drawNextStep() {
  const open = countRows(itemsOf("queue").filter((item) => !decisions.of(item)));
  const decided = decisions.all().length;
  let step = "There is no row in the queue.";
  if (decided) step = "Download your decisions, and run the command shown for a corrected copy.";
  if (open) step = "Decide on the rows, worst first. Then download your decisions and apply them.";
  const unchecked = spotItems.some((item) => !decisions.of(item));
  const why = " Only a spot check can tell how many labels are wrong in all.";
  put(byId("next-step"), step, unchecked && why);
  const found = estimateErrors();
  const text = found ? `${estimateText(found)} ${remainingText(found)}` : earlierEstimate;
  put(byId("estimate"), text).hidden = !text;
  put(
    byId("steps"),
    open > 0 && reviewLink({}, { class: "primary" }, `Review ${plural(open, "row")} →`),
    unchecked && reviewLink({ topic: "spot" }, { class: !open && "primary" }, "Spot check →"),
    decided > 0 && html("button", { class: !open && !unchecked && "primary", click: download }, "Download"),
  );
}

VIEWS.overview = {
  title: "Overview",
  order: 0,
  start() {
    drawWhere();
    drawToFit("histogram", drawHistogram);
    kind().drawCharts();
    decisions.addEventListener("change", () => !byId("overview-view").hidden && drawNextStep());
  },
  enter: drawNextStep,
};
