// What the reviewer decided. Each row has its own entry in the browser's storage, so that two
// open tabs cannot overwrite each other's work. An entry holds the one that it replaced, so that
// undo works after a reload too.

class Decisions {
  constructor(onChange) {
    this.onChange = onChange;
    this.entries = new Map();
    this.unsaved = false;
    this.load();
    addEventListener("storage", (event) => {
      if (this.unsaved || (event.key && !event.key.includes(data.id))) return;
      cancelAnimationFrame(this.reloading); // a group in another tab sends an event for each row
      this.reloading = requestAnimationFrame(() => {
        this.load();
        onChange();
      });
    });
  }

  /** The row's decision as the decisions file spells it, or undefined. */
  of(item) {
    return this.entries.get(item)?.decision;
  }

  decide(items, decision, { group = false } = {}) {
    const step = Math.max(Date.now(), this.lastStep() + 1);
    for (const item of items) {
      this.store(item, { decision, step, group, before: this.entries.get(item) });
    }
    this.onChange();
  }

  /** Take back the last step, and return its rows. */
  undo() {
    const step = this.lastStep();
    const items = data.items.filter((item) => this.entries.get(item)?.step === step);
    for (const item of items) this.store(item, this.entries.get(item).before);
    this.onChange();
    return items;
  }

  /** Whether each row was wrong, oldest first. Nobody looked at rows accepted as a group. */
  outcomes() {
    return [...this.entries.values()]
      .filter((entry) => !entry.group)
      .sort((a, b) => a.step - b.step)
      .map((entry) => entry.decision !== "action:keep");
  }

  asCsv() {
    const quote = (text) => (/^[\w:]+$/.test(text) ? text : `"${text.replaceAll('"', '""')}"`);
    const decided = data.items.filter((item) => this.of(item));
    const lines = decided.map((item) => `${item.key},${quote(this.of(item))}`);
    return ["key,decision", ...lines, ""].join("\r\n");
  }

  lastStep() {
    return [...this.entries.values()].reduce((last, entry) => Math.max(last, entry.step), 0);
  }

  nameOf(item) {
    return `labelaudit:1:${data.id}:${item.position}:${item.suggested}`;
  }

  load() {
    this.withStorage(() => {
      for (const item of data.items) {
        this.remember(item, JSON.parse(localStorage.getItem(this.nameOf(item))));
      }
    });
  }

  store(item, entry) {
    this.remember(item, entry);
    this.withStorage(() => {
      if (entry) localStorage.setItem(this.nameOf(item), JSON.stringify(entry));
      else localStorage.removeItem(this.nameOf(item));
    });
  }

  remember(item, entry) {
    if (entry) this.entries.set(item, entry);
    else this.entries.delete(item);
  }

  withStorage(use) {
    try {
      use();
    } catch {
      this.unsaved = true; // storage is full, or turned off
    }
  }
}

/** A decision's kind (keep, accept, relabel or drop), and how to say it. */
function describe(item, decision) {
  if (decision === "action:keep") return ["keep", "Kept", ` as ${labelOf(item.given)}`];
  if (decision === "action:accept") return ["accept", "Accepted", ` as ${labelOf(item.suggested)}`];
  if (decision === "action:drop") return ["drop", "Dropped", ""];
  return ["relabel", "Relabelled", ` as ${decision.slice("label:".length)}`];
}
