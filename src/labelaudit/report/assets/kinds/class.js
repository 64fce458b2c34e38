// Labels that are classes. Another kind of label gets a file like this one, a template beside it
// for its charts, and its data from a module like class_data.py.

const labelOf = (code) => data.classes[code];
const flaggedPairs = new Set(
  data.topics.queue.items
    .filter((item) => item.level > 0)
    .flatMap(({ given, suggested }) => [`${given}\n`, `${given}\n${suggested}`]),
);

KINDS.class = {
  /** The labels to filter by, and to keep apart when they are shortened. */
  labels: () => data.classes,
  /** An item's given and suggested labels. */
  proposal: drawLabels,
  /** What helps to decide on it. */
  evidence: drawSimilar,
  /** For the text in the relabel dialog: `choices` of { label, fresh }, and maybe a `refusal`. */
  choices: classChoices,
  /** The flagged rows of the whole audit with these labels, where "" is any; or undefined. */
  countFlagged(given, suggested) {
    const [a, b] = [given, suggested].map((label) => data.classes.indexOf(label));
    if (suggested) return data.heat.moves.find(([from, to]) => from === a && to === b)?.[2];
    return given ? data.classCounts.flagged[a] : sum(data.classCounts.flagged);
  },
  /** A few lines for the overview, on where the flags are. */
  where: whereByClass,
  /** Fill in the template's charts. */
  drawCharts() {
    drawHeatMap();
    drawClassTable();
    drawToFit("map", drawMap);
    const key = (label, code) => {
      const dot = html("i", { class: "dot", style: { background: colourOf(code) } });
      return html("span", {}, dot, labelName(label, 40));
    };
    put(byId("map-legend"), data.classes.length <= data.palette.length && data.classes.map(key));
  },
};

/** A button to the flagged rows of a class or a pair, which is off if the page holds none. */
function flagsLink(givenCode, suggestedCode, attributes, ...text) {
  const [given, suggested] = [labelOf(givenCode), labelOf(suggestedCode) ?? ""];
  const disabled = !flaggedPairs.has(`${given}\n${suggested}`) && "";
  return reviewLink({ given, suggested, state: "flagged" }, { ...attributes, disabled }, text);
}

function whereByClass() {
  if (!data.heat.moves.length) return [];
  const name = (code) => html("bdi", {}, labelName(labelOf(code), 40));
  const [given, suggested, n] = data.heat.moves[0];
  const flagged = classRecords().filter((record) => record.flagged);
  const [worst] = flagged.sort((a, b) => b.share - a.share);
  return [
    [
      "Most flagged class: ",
      flagsLink(worst.code, null, {}, name(worst.code)),
      `, ${commas(worst.flagged)} of ${plural(worst.rows, "row")} (${percent(worst.share)})`,
    ],
    [
      "Commonest pair: ",
      flagsLink(given, suggested, {}, name(given), " → ", name(suggested)),
      `, ${plural(n, "row")}`,
    ],
  ];
}

/** The labels that hold the typed words, best match first, and the text itself if it is new. */
function classChoices(typed) {
  const wanted = fold(typed);
  const words = wanted.split(/\s+/);
  const made = decisions.all().map((entry) => entry.label);
  const score = (label) =>
    (label === typed) + (fold(label) === wanted) + fold(label).startsWith(wanted);
  const choices = [...new Set([...data.classes, ...made])]
    .filter((label) => label && words.every((word) => fold(label).includes(word)))
    .sort((a, b) => score(b) - score(a))
    .slice(0, 200)
    .map((label) => ({ label }));
  if (!typed || choices.some(({ label }) => fold(label) === wanted)) return { choices };
  const refusal = whyNotNew(typed);
  if (refusal) return { choices, refusal: !choices.length && refusal };
  return { choices: [...choices, { label: typed, fresh: true }] };
}

/** Why the label column cannot hold a new label, if it cannot. */
function whyNotNew(typed) {
  const { type, low, high } = data.newLabels;
  if (type === "none") return "The label column's type has no room for a new label.";
  if (type === "number" && !/^-?\d+(\.\d+)?$/.test(typed)) return "A new label must be a number.";
  if (type === "integer" && !/^-?\d+$/.test(typed)) return "A new label must be a whole number.";
  if (type === "integer" && (Number(typed) < low || Number(typed) > high)) {
    return `The label column holds numbers from ${low} to ${high}.`;
  }
  if (typed === "'") return "An apostrophe alone marks text in a sheet, and is no label.";
}
