// What the reviewer decided. Each row has its own entry in the browser's storage, so that two
// open tabs cannot overwrite each other's work. An entry holds the row's key, so that every page
// of the audit downloads it, and the entry that it replaced, so that undo works after a reload.

const STORED = `labelaudit:2:${data.id}:`;

/** What a key is about, whatever it suggests: a row, and the kind of its label. */
const subjectOf = cached((key) => {
  const numbers = key.split("-");
  return `${numbers[1]}:${numbers[12]}`;
});

class Decisions extends EventTarget {
  constructor() {
    super();
    this.unsaved = false;
    this.steps = recall("sessionStorage", `${STORED}steps`) ?? []; // only those of this tab
    this.load();
    addEventListener("storage", (event) => {
      if (this.unsaved || (event.key && !event.key.startsWith(STORED))) return;
      clearTimeout(this.reloading); // a group in another tab sends an event for each row
      this.reloading = setTimeout(() => {
        this.load();
        this.dispatchEvent(new Event("change"));
      }, 20);
    });
  }

  /** The entry of an item, or undefined. It is the last row's, as dropping copies keeps the first. */
  of(item) {
    const entry = this.ofKey(item.keys.at(-1)[1]);
    return item.topic === "spot" && entry && !isVerdict(entry) ? undefined : entry;
  }

  ofKey(key) {
    const entry = this.entries.get(subjectOf(key));
    return entry?.decision ? entry : undefined;
  }

  /** Every decided row of the audit, oldest first, whether or not it is in this page. */
  all() {
    return [...this.entries.values()].filter((e) => e.decision).sort((a, b) => a.step - b.step);
  }

  /**
   * Record one step. Each entry has a `key`, a `decision` as the file spells it (null to clear
   * one), and the `label` that it leaves. It is `unseen` if nobody looked at the row, and a `copy`
   * if the row was dropped only for being one.
   */
  decide(entries) {
    // The fraction keeps the steps of two tabs apart.
    const step = Math.max(Date.now(), (this.steps.at(-1) ?? 0) + 1) + Math.random();
    for (const entry of entries) {
      this.store(entry.key, { ...entry, step, before: this.entries.get(subjectOf(entry.key)) });
    }
    this.steps.push(step);
    this.changed();
  }

  /** Take back this tab's last step that no other tab has overruled, and return its keys. */
  undo() {
    let undone = [];
    while (this.steps.length && !undone.length) {
      const step = this.steps.pop();
      undone = [...this.entries.values()].filter((entry) => entry.step === step);
    }
    for (const entry of undone) this.store(entry.key, entry.before);
    this.changed();
    return undone.map((entry) => entry.key);
  }

  asCsv() {
    const quote = (text) => (/^[\w:]+$/.test(text) ? text : `"${text.replaceAll('"', '""')}"`);
    const [entries, keys] = [this.all(), keysToSave(this.all())];
    // A key can confirm a number or a set of tags, but only the file can say which it is.
    const spelt = ({ decision, label }) =>
      (/^(label:|action:accept)/.test(decision) && kind().spell?.(label)) || decision;
    const lines = entries.map((entry, i) => `${keys[i]},${quote(spelt(entry))}`);
    return ["key,decision", ...lines, ""].join("\r\n");
  }

  load() {
    this.entries = new Map();
    try {
      for (const name of Object.keys(localStorage).filter((name) => name.startsWith(STORED))) {
        this.entries.set(name.slice(STORED.length), recall("localStorage", name));
      }
    } catch {
      this.unsaved = true; // storage is turned off
    }
  }

  store(key, entry) {
    const subject = subjectOf(key);
    if (entry) this.entries.set(subject, entry);
    else this.entries.delete(subject);
    if (!memorise("localStorage", STORED + subject, entry)) this.unsaved = true;
  }

  changed() {
    memorise("sessionStorage", `${STORED}steps`, this.steps);
    this.dispatchEvent(new Event("change"));
  }
}

const decisions = new Decisions();

/** Whether a decision says if the given label was wrong. */
const isVerdict = (entry) => !entry.unseen && !entry.copy;
const wasWrong = (entry) => entry.decision !== "action:keep" || isDisputed(entry.key);

/** Whether a row's answers differ, so that keeping one corrects another. */
const isDisputed = cached((key) => {
  const numbers = key.split("-");
  return numbers.length > 14 && numbers[13] !== "0";
});

/** A decision's kind (keep, accept, relabel or drop), and how to say it. */
function describe({ decision, label }) {
  if (decision === "action:drop") return ["drop", "Dropped", ""];
  const as = label ? ` as ${labelName(label, 50)}` : " without a label";
  if (decision === "action:keep") return ["keep", "Kept", as];
  return decision === "action:accept" ? ["accept", "Accepted", as] : ["relabel", "Relabelled", as];
}
