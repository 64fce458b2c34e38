// How the review is going, and whether to go on.

const RECENT = 20;
// With fewer wrong labels than this among the flags that are left, stopping is advised.
const WORTHWHILE = 0.1;

function drawProgress(topic) {
  const estimate = estimateErrors();
  put(byId("progress"), topic === "spot" ? spotProgress(estimate) : queueProgress(estimate));
}

function figure(share, note) {
  const parts = [html("b", { id: "share" }, share), html("span", { id: "share-note" }, note)];
  return html("p", { class: "figure" }, parts);
}

const adviceLine = (...text) => html("p", { id: "advice", class: "muted small" }, text);

function spotProgress(estimate) {
  const done = spotSample().length;
  const counted = `${commas(done)} of ${commas(spotItems.length)} checked in order.`;
  if (!estimate) {
    const wait = `The estimate appears after the first ${data.spotCheck.fewest}.`;
    return [figure("–", "wrong in all"), adviceLine(`${counted} ${wait}`)];
  }
  const { remaining, low, high } = estimate;
  const [share, from, to] = [remaining, low, high].map((n) => wrongShare(estimate, n));
  // The scale moves in steps, so that the interval is seen to narrow.
  const end = [0.05, 0.2, 0.5, 1].find((step) => to <= step);
  const style = { left: `${(100 * from) / end}%`, width: `${(100 * (to - from)) / end}%` };
  return [
    figure(percent(share), `${percent(from)} to ${percent(to)}`),
    html("div", { id: "interval", title: `From 0 to ${100 * end}%` }, html("i", { style })),
    adviceLine(`Wrong in all, with a 95% interval. ${counted} ${remainingText(estimate)}`),
  ];
}

function queueProgress(estimate) {
  // A set of near-copies is one look.
  const queued = new Set(itemsOf("queue").map((item) => decisions.of(item)));
  const outcomes = decisions.all().filter((e) => queued.has(e) && isVerdict(e)).map(wasWrong);
  const [n, wrong, recent] = [outcomes.length, sum(outcomes), outcomes.slice(-RECENT)];
  const note = n ? `wrong: ${commas(wrong)} of ${commas(n)} reviewed` : "nothing reviewed yet";
  const mark = (_, i) => html("i", { class: i < recent.length && (recent[i] ? "wrong" : "right") });
  return [
    figure(n ? `${Math.round((100 * wrong) / n)}%` : "–", note),
    html("div", { id: "recent", "aria-hidden": "true" }, Array.from({ length: RECENT }, mark)),
    adviceLine(advice(recent, estimate), estimate && ` ${remainingText(estimate)}`),
  ];
}

function advice(recent, estimate) {
  const open = itemsOf("queue").filter((item) => !decisions.of(item));
  const likely = countRows(open.filter((item) => item.level === 2));
  if (likely) return `Go on: ${plural(likely, "likely wrong row")} still undecided.`;
  const paying = sum(recent) > WORTHWHILE * RECENT;
  if (estimate) {
    const { leftInFlags, undecidedFlags, remaining, low } = estimate;
    const flagsPay = leftInFlags > WORTHWHILE * undecidedFlags || (paying && open.length);
    if (flagsPay) return "Go on: the flags that are left should hold more.";
    if (low > 0 && remaining > 2 * leftInFlags) {
      return "Most of what remains is not flagged: audit again with your decisions.";
    }
    return "The flags hold few more, so this is a good place to stop.";
  }
  const last = recent.length < RECENT ? "" : `Wrong in the last ${RECENT}: ${sum(recent)}. `;
  if (paying && open.length) return `${last}There are likely more.`;
  if (spotItems.length) return `${last}Before you stop, do the spot check to see how many remain.`;
  return `${last}Stop when the wrong labels no longer repay your time.`;
}
