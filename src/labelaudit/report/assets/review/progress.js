// How the review is going, and whether to go on.

const RECENT = 20;

function drawProgress() {
  // A set of near-copies is one look, and nobody looked at rows that were accepted as a group.
  const queued = new Set(itemsOf("queue").map((item) => decisions.of(item)));
  const judged = (entry) => queued.has(entry) && !entry.unseen && !entry.copy;
  const outcomes = decisions.all().filter(judged).map(wasWrong);
  const [n, wrong, recent] = [outcomes.length, sum(outcomes), outcomes.slice(-RECENT)];
  const note = n ? `wrong: ${commas(wrong)} of ${commas(n)} reviewed` : "nothing reviewed yet";
  const mark = (_, i) => html("i", { class: i < recent.length && (recent[i] ? "wrong" : "right") });
  put(
    byId("progress"),
    html(
      "p",
      { class: "figure" },
      html("b", { id: "share" }, n ? `${Math.round((100 * wrong) / n)}%` : "–"),
      html("span", { id: "share-note" }, note),
    ),
    html("div", { id: "recent", "aria-hidden": "true" }, Array.from({ length: RECENT }, mark)),
    html("p", { id: "advice", class: "muted small" }, advice(recent)),
  );
}

function advice(recent) {
  const likely = countRows(itemsOf("queue").filter((item) => item.level === 2 && !decisions.of(item)));
  if (likely) return `Go on: ${plural(likely, "likely wrong row")} still undecided.`;
  if (recent.length < RECENT) return "Stop when the wrong labels no longer repay your time.";
  const verdict = sum(recent) <= 2 ? "This may be a good place to stop." : "There are likely more.";
  return `Wrong in the last ${RECENT}: ${sum(recent)}. ${verdict}`;
}
