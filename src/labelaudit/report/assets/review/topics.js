// The lists of rows to review, and their items.

/** A list's `title`, what its rows are (`about`), and a `hint` for deciding on them. */
const TOPICS = {
  queue: { title: "Queue" },
  spot: {
    title: "Spot check",
    hint: "Is this label right? Keep it, or choose the right one. Take the rows in order.",
    blind: true,
  },
  copies: {
    title: "In the reference",
    about: "the same as a row of the reference, or nearly so",
    hint: "The reference has this row too. Drop it if the two tables must not overlap.",
  },
  new: {
    title: "New labels",
    about: "with a label that the reference lacks, and so not checked",
    hint: "The reference lacks this label. Keep it if it is really new.",
  },
  conflicts: {
    title: "Conflicts",
    about: "like another row, but labelled differently",
    hint: "Other rows are the same, or nearly so, but have another label.",
  },
  duplicates: {
    title: "Duplicates",
    about: "the same as another row, in the label and the columns used",
    hint: "These rows are the same in their label and in the columns used.",
    dropKeepsFirst: true,
  },
  outliers: {
    title: "Outliers",
    about: "unlike the rest of the data",
    hint: "This row is unlike the rest of the data. Look for a wrong cell, or drop it.",
  },
  unlabelled: {
    title: "Unlabelled",
    about: "without a label",
    hint: "This row has no label. Keep leaves it without one.",
  },
};

for (const [topic, { items }] of Object.entries(data.topics)) {
  for (const item of items) item.topic = topic;
}

/** Make a set of near-copies an item for each row. */
function split(item) {
  item.parts ??= item.keys.map((pair) => ({ ...item, position: pair[0], keys: [pair] }));
}

/** A list's items. A set whose rows were not decided together is split, so that none is hidden. */
function itemsOf(topic) {
  return data.topics[topic].items.flatMap((item) => {
    if (item.keys.length === 1) return item;
    const last = decisions.of(item);
    const keys = item.keys.slice(last?.copy && dropKeepsFirst(item) ? 1 : 0);
    if (keys.some(([, key]) => decisions.ofKey(key)?.step !== last?.step)) split(item);
    return item.parts ?? item;
  });
}

const dropKeepsFirst = (item) => TOPICS[item.topic].dropKeepsFirst && item.keys.length > 1;

/** The entries that record a decision on each row of an item. */
function entriesFor(item, decision) {
  if (decision === "action:drop" && dropKeepsFirst(item)) {
    // This says nothing about the label, so the first row stays as it is, decided or not.
    return item.keys.slice(1).map(([, key]) => ({ key, decision, label: "", copy: true }));
  }
  const labels = { "action:keep": item.given, "action:accept": item.suggested, "action:drop": "" };
  const label = labels[decision] ?? decision?.slice("label:".length);
  if (item.answers?.length) return settle(item, decision, label);
  return item.keys.map(([, key]) => ({ key, decision, label }));
}
