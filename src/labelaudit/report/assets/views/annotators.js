// Who answered: a view of the annotators, and all the answers to the item under review.

const annotatorOf = new Map(data.annotators?.rows.map((row) => [row.annotator, row]));
const wholePercent = (share) => `${Math.round(100 * share)}%`;

/** One decision settles an item: every row that holds an answer to it ends up with `label`. */
function settle(item, decision, label) {
  const rows = Map.groupBy(item.answers, ([, , , position]) => position);
  const entryOf = (answers) => {
    const agree = answers.every(([, given]) => given === label);
    let own = decision;
    if (decision && decision !== "action:drop") {
      own = agree ? "action:keep" : label === item.suggested ? "action:accept" : `label:${label}`;
    }
    return { key: answers[0][4], decision: own, label };
  };
  const entries = [...rows].map(([position, answers]) => [position === item.position, entryOf(answers)]);
  return entries.sort(([a], [b]) => a - b).map(([, entry]) => entry); // its own row speaks last
}

function drawAnswers(item) {
  if (!item.answers?.length) return null;
  const line = ([name, label, suspicion]) => {
    const side = label === item.suggested ? "suggested" : label === item.given ? "given" : "";
    const accuracy = annotatorOf.get(name)?.accuracy;
    return html(
      "tr",
      {},
      html("th", {}, html("bdi", {}, name)),
      html("td", {}, chip(label, side, 60)),
      html("td", { class: "number" }, suspicion.toFixed(2)),
      html("td", { class: "number" }, accuracy == null ? "—" : wholePercent(accuracy)),
    );
  };
  const several = item.answers.length > 1;
  const title = several ? `One decision settles all ${item.answers.length} answers` : "The answer";
  const table = listing(["Annotator", "Answer"], ["Suspicion", "Their accuracy"], [], item.answers.map(line));
  return html("section", { id: "answers" }, html("b", {}, title), table);
}

function listing(before, numbers, after, lines) {
  const head = (names, attributes) => names.map((name) => html("th", attributes, name));
  const header = html("tr", {}, head(before, {}), head(numbers, { class: "number" }), head(after, {}));
  const table = html("table", {}, html("thead", {}, header), html("tbody", {}, lines));
  return html("div", { class: "scroll listing" }, table);
}

function annotatorLine({ annotator, answers, flagged, accuracy, low, high, pattern, confusions }) {
  const style = { "--low": low, "--high": high, "--at": accuracy ?? low };
  const range = `${wholePercent(low)} to ${wholePercent(high)}`;
  return html(
    "tr",
    {},
    html("th", {}, html("bdi", {}, annotator)),
    html("td", { class: "number" }, commas(answers)),
    html("td", { class: "number" }, commas(flagged)),
    html("td", { class: "number" }, accuracy == null ? "—" : wholePercent(accuracy)),
    html("td", { class: "interval" }, accuracy != null && [html("i", { style }), html("span", { class: "muted" }, range)]),
    html("td", {}, pattern && html("span", { class: "badge drop" }, `Answers ${pattern}`), confusions.replaceAll("->", "→")),
  );
}

if (data.annotators) {
  const { rows, total, facts } = data.annotators;
  ITEM_PARTS.splice(ITEM_PARTS.indexOf(drawCopies), 1, (item) => drawAnswers(item) ?? drawCopies(item));
  VIEWS.annotators = {
    title: "Annotators",
    order: 2,
    start(element) {
      const after = ["95% interval", "Typical confusions (true → given)"];
      const caution =
        "Weakest first. These are estimates from the other answers and the columns, not marks " +
        "against the truth. Someone who was given harder items looks worse.";
      const card = html(
        "section",
        { class: "card" },
        html("h2", {}, "Annotators"),
        facts.map(([heading, fact]) => html("p", {}, html("b", {}, `${heading}: `), fact)),
        html("p", { class: "muted" }, caution, total > rows.length && ` The first ${commas(rows.length)} are listed.`),
        listing(["Annotator"], ["Answers", "Flagged", "Accuracy"], after, rows.map(annotatorLine)),
      );
      put(element, card);
    },
  };
}
