// The review queue: its filters, its list, and what each action does.

const ROW_HEIGHT = 54;
const RECENT = 20;
const FILTERS = ["search", "given", "suggested", "state"];

class Review {
  constructor() {
    this.decisions = new Decisions(() => this.draw());
    this.texts = new Map();
    for (const side of SIDES) {
      const present = new Set(data.items.map((item) => item[side]));
      const option = (label, code) => html("option", { value: code }, `${side}: ${cut(label, 60)}`);
      // Any class can be chosen in the overview, so those without rows here are only hidden.
      const options = data.classes.map(option);
      options.forEach((node, code) => (node.hidden = !present.has(code)));
      byId(side).append(...options);
    }
    for (const id of FILTERS) byId(id).addEventListener("input", () => this.filter());
    byId("queue").addEventListener("scroll", () => this.drawList());
    narrow.addEventListener("change", () => this.draw());
    new ResizeObserver(() => this.reveal()).observe(byId("queue"));
    this.filter();
  }

  setFilters(values = {}) {
    for (const id of FILTERS) byId(id).value = values[id] ?? "";
    this.filter();
  }

  /** The list changes only with the filters, so that rows do not vanish as they are decided. */
  filter() {
    const [search, given, suggested, state] = FILTERS.map((id) => byId(id).value);
    const words = fold(search).split(/\s+/).filter(Boolean);
    const inState = {
      "": () => true,
      likely: (item) => item.level === 2,
      open: (item) => !this.decisions.of(item),
      decided: (item) => this.decisions.of(item),
    }[state];
    this.shown = data.items.filter(
      (item) =>
        (given === "" || item.given === Number(given)) &&
        (suggested === "" || item.suggested === Number(suggested)) &&
        inState(item) &&
        words.every((word) => this.textOf(item).includes(word)),
    );
    byId("clear").hidden = !(search || given || suggested || state);
    this.show(this.undecided()[0] ?? this.shown[0]);
  }

  textOf(item) {
    if (!this.texts.has(item)) {
      const { cells, place } = data.rows[item.position];
      const parts = [place, labelOf(item.given), labelOf(item.suggested), ...cells];
      this.texts.set(item, fold(parts.join(" ")));
    }
    return this.texts.get(item);
  }

  undecided(from = 0) {
    return this.shown.slice(from).filter((item) => !this.decisions.of(item));
  }

  show(item) {
    if (item && !this.shown.includes(item)) this.setFilters();
    this.current = item;
    this.draw();
    this.reveal();
    byId("item").scrollTop = 0;
    if (!byId("review-view").hidden) scrollTo(0, 0); // in a narrow window, the page itself scrolls
  }

  step(by) {
    this.show(this.shown[this.shown.indexOf(this.current) + by] ?? this.current);
  }

  decide(decision) {
    const item = this.current;
    if (!item) return;
    this.decisions.decide([item], decision);
    const [, verb, rest] = describe(item, decision);
    this.show(this.undecided(this.shown.indexOf(item))[0] ?? this.undecided()[0] ?? item);
    put(byId("status"), `${verb} ${placeOf(item.position)}${rest}`);
  }

  relabel(label) {
    if (label === labelOf(this.current.given)) this.decide("action:keep");
    else if (label === labelOf(this.current.suggested)) this.decide("action:accept");
    else this.decide(`label:${label}`);
  }

  acceptAll() {
    const items = this.undecided();
    this.decisions.decide(items, "action:accept", { group: true });
    put(byId("status"), `Accepted ${plural(items.length, "row")}`);
  }

  undo() {
    const items = this.decisions.undo();
    if (!items.length) return;
    this.show(items[0]);
    const what = items.length > 1 ? plural(items.length, "row") : placeOf(items[0].position);
    put(byId("status"), `Undid ${what}`);
  }

  draw() {
    const { current, decisions } = this;
    const [nOpen, nDecided] = [this.undecided().length, decisions.entries.size];
    const done = current && !nOpen && html("p", { class: "notice" }, this.whenDone());
    put(byId("item"), done, current ? drawItem(current, decisions.of(current)) : this.whenEmpty());
    put(byId("matches"), `${this.extent()} · ${commas(nOpen)} undecided`);
    put(byId("accept-all"), `Accept all (${commas(nOpen)})`).disabled = !nOpen;
    put(byId("decided"), commas(nDecided));
    for (const id of ["keep", "accept", "relabel", "drop"]) byId(id).disabled = !current;
    for (const id of ["undo", "download"]) byId(id).disabled = !nDecided;
    byId("unsaved").hidden = !decisions.unsaved;
    this.drawList();
    this.drawProgress();
  }

  /** How many rows are listed, and of how many if the page does not hold them all. */
  extent() {
    const [search, given, suggested, state] = FILTERS.map((id) => byId(id).value);
    let flagged = given ? data.flaggedByClass[given] : sum(data.flaggedByClass);
    if (suggested)
      flagged = data.heat.moves.find(([a, b]) => `${a} ${b}` === `${given} ${suggested}`)?.[2];
    const n = this.shown.length;
    const partial = !search && !state && n < flagged;
    return partial ? `The worst ${commas(n)} of ${commas(flagged)} flagged` : plural(n, "row");
  }

  whenDone() {
    const all = this.decisions.entries.size === data.items.length;
    return all
      ? "Every row has a decision. Download the decisions to apply them."
      : "Every row in this selection has a decision. Clear the filters to go on.";
  }

  whenEmpty() {
    const why = data.items.length
      ? "No row in this page matches the filters."
      : "No row is flagged. To see the most suspicious ones anyway, write the page with top=50.";
    return html("p", { class: "empty" }, why);
  }

  reveal() {
    const [list, top] = [byId("queue"), this.shown.indexOf(this.current) * ROW_HEIGHT];
    const lowest = top + 2 * ROW_HEIGHT - list.clientHeight;
    list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), top - ROW_HEIGHT);
    this.drawList();
  }

  /** Only the rows in view exist as elements, however long the queue is. */
  drawList() {
    const [list, rows] = [byId("queue"), byId("queue-rows")];
    rows.style.height = `${this.shown.length * ROW_HEIGHT}px`;
    const first = Math.max(0, Math.floor(list.scrollTop / ROW_HEIGHT) - 5);
    const visible = this.shown.slice(first, first + 11 + list.clientHeight / ROW_HEIGHT);
    put(
      rows,
      visible.map((item, i) => this.entry(item, first + i)),
    );
  }

  entry(item, index) {
    const { cells, image } = data.rows[item.position];
    const decision = this.decisions.of(item);
    const glimpse = proseFields.length ? cells[proseFields[0].at] : placeOf(item.position);
    return html(
      "div",
      {
        class: "entry",
        "aria-current": item === this.current && "true",
        style: { top: `${index * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` },
        click: () => this.show(item),
      },
      image && picture({ image }),
      html("div", {}, move(item), html("p", { class: "muted small" }, cut(glimpse, 100))),
      decision
        ? badge(item, decision)
        : html("span", { class: "place" }, item.suspicion.toFixed(2)),
    );
  }

  drawProgress() {
    const outcomes = this.decisions.outcomes();
    const [recent, wrong] = [outcomes.slice(-RECENT), sum(outcomes)];
    const n = outcomes.length;
    put(byId("share"), n ? `${Math.round((100 * wrong) / n)}%` : "–");
    put(
      byId("share-note"),
      n ? `wrong: ${commas(wrong)} of ${commas(n)} reviewed` : "nothing reviewed yet",
    );
    const kind = (i) => (i >= recent.length ? false : recent[i] ? "wrong" : "right");
    put(
      byId("recent"),
      Array.from({ length: RECENT }, (_, i) => html("i", { class: kind(i) })),
    );
    let advice =
      "The share of wrong labels falls as you go. Stop when it no longer repays your time.";
    if (n >= RECENT) {
      const verdict =
        sum(recent) <= 2 ? "This may be a good place to stop." : "There are likely more.";
      advice = `Wrong in the last ${RECENT}: ${sum(recent)}. ${verdict}`;
    }
    put(byId("advice"), advice);
  }
}
