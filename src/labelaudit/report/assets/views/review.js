// The review: which item is shown, and what each action does.

class Review {
  start() {
    this.list = new ItemList((item) => this.show(item));
    const actions = {
      keep: () => this.decide("action:keep"),
      accept: () => this.decide("action:accept"),
      drop: () => this.decide("action:drop"),
      relabel: () => chooseLabel(this.current, (label) => this.relabel(label)),
      undo: () => this.undo(),
      previous: () => this.step(-1),
      next: () => this.step(1),
      "accept-all": () => this.confirmGroup(),
    };
    for (const [id, act] of Object.entries(actions)) byId(id).addEventListener("click", act);
    startFilters((filters) => this.filter(filters));
    startInput();
    this.filter({});
    decisions.addEventListener("change", () => this.draw());
    narrow.addEventListener("change", () => this.draw());
  }

  /** The list changes only with the filters, so that rows do not vanish as they are decided. */
  filter({ row, ...filters }) {
    this.shown = applyFilters(filters);
    this.topic = byId("topic").value;
    const asked = this.shown.find((item) => item.keys.some(([position]) => position === row));
    this.show(asked ?? this.undecided()[0] ?? this.shown[0]);
  }

  undecided(from = 0) {
    return this.shown.slice(from).filter((item) => !decisions.of(item));
  }

  /** Show an item, which after an undo may be one that the filters hide. */
  show(item) {
    this.current = item;
    this.draw();
    this.list.reveal();
    byId("item").scrollTop = 0;
    if (!byId("review-view").hidden) scrollTo(0, 0); // in a narrow window, the page itself scrolls
  }

  step(by) {
    this.show(this.shown[this.shown.indexOf(this.current) + by] ?? this.current);
  }

  decide(decision) {
    const item = this.current;
    const entries = entriesFor(item, decision);
    decisions.decide(entries);
    const [, verb, rest] = describe(entries.at(-1));
    this.show(this.undecided(this.shown.indexOf(item) + 1)[0] ?? this.undecided()[0] ?? item);
    const what = item.keys.length > 1 ? plural(entries.length, "row") : placeOf(item.position);
    put(byId("status"), `${verb} ${what}${rest}`);
  }

  relabel(label) {
    if (label === this.current.given) this.decide("action:keep");
    else if (label === this.current.suggested) this.decide("action:accept");
    else this.decide(`label:${label}`);
  }

  clear() {
    const { step } = decisions.of(this.current);
    const entries = entriesFor(this.current, null);
    decisions.decide(entries.filter(({ key }) => decisions.ofKey(key)?.step === step));
  }

  split() {
    split(this.current);
    this.draw();
  }

  /** What "Accept all" covers. A row that is not flagged has no suggestion worth taking unseen. */
  group() {
    return this.topic === "queue" ? this.undecided().filter((item) => item.level > 0) : [];
  }

  confirmGroup() {
    const items = this.group();
    const rows = plural(countRows(items), "row");
    const pairs = Map.groupBy(items, (item) => `${item.given}\n${item.suggested}`).values();
    const line = (same) => html("li", {}, move(same[0], 24), commas(countRows(same)));
    put(byId("group-title"), `Accept the suggestions for ${rows}?`);
    put(byId("group-pairs"), [...pairs].sort((a, b) => countRows(b) - countRows(a)).map(line));
    byId("confirm-group").onclick = () => {
      byId("group-dialog").close();
      const open = items.filter((item) => !decisions.of(item));
      const entries = open.flatMap((item) => entriesFor(item, "action:accept"));
      decisions.decide(entries.map((entry) => ({ ...entry, unseen: true })));
      put(byId("status"), `Accepted ${plural(entries.length, "row")}`);
    };
    byId("group-dialog").showModal();
    byId("confirm-group").focus();
  }

  undo() {
    const keys = new Set(decisions.undo());
    if (!keys.size) return;
    const everywhere = [...this.shown, ...Object.keys(data.topics).flatMap(itemsOf)];
    const item = everywhere.find((item) => item.keys.some(([, key]) => keys.has(key)));
    if (item) this.show(item);
    const what = item && keys.size === 1 ? placeOf(item.position) : plural(keys.size, "row");
    put(byId("status"), `Undid ${what}`);
  }

  draw() {
    itemsOf(this.topic); // which splits the sets that are now decided in part
    this.shown = this.shown.flatMap((item) => item.parts ?? item);
    this.current = this.current?.parts?.[0] ?? this.current;
    const { current } = this;
    const [nOpen, nGroup] = [countRows(this.undecided()), countRows(this.group())];
    const done = current && !nOpen && html("p", { class: "notice" }, this.whenDone());
    put(byId("item"), done, current ? ITEM_PARTS.map((part) => part(current)) : this.whenEmpty());
    put(byId("matches"), `${this.extent()} · ${commas(nOpen)} undecided`);
    put(byId("accept-all"), `Accept all (${commas(nGroup)})`).disabled = !nGroup;
    byId("accept-all").hidden = this.topic !== "queue";
    put(byId("drop-name"), current && dropKeepsFirst(current) ? "Drop copies" : "Drop");
    for (const id of ["keep", "accept", "relabel", "drop"]) byId(id).disabled = !current;
    byId("accept").hidden = current?.suggested === "";
    byId("undo").disabled = !decisions.steps.length;
    this.list.show(this.shown, current);
    drawProgress(this.topic);
  }

  /** How many rows are listed, and of how many if the page does not hold them all. */
  extent() {
    const { search, given, suggested, state } = readFilters();
    const [n, queue] = [countRows(this.shown), this.topic === "queue"];
    const unfiltered = !given && !suggested && data.topics[this.topic].total;
    const total = queue ? kind().countFlagged(given, suggested) : unfiltered;
    if (search || (state && state !== "flagged") || !(n < total)) return plural(n, "row");
    const part = `${commas(n)} of ${commas(total)}`;
    return queue ? `The worst ${part} flagged` : `The first ${part}`;
  }

  whenDone() {
    return itemsOf(this.topic).every((item) => decisions.of(item))
      ? "Every row in this list has a decision. Download the decisions to apply them."
      : "Every row in this selection has a decision. Clear the filters to go on.";
  }

  whenEmpty() {
    const { items, total } = data.topics[this.topic];
    let why = "No row in this page matches the filters.";
    if (!items.length) why = "These rows did not fit in this page. Raise max_megabytes.";
    if (!total) why = "No row is flagged. To see the most suspicious ones anyway, add --top 50.";
    return html("p", { class: "empty" }, why);
  }
}

const review = new Review();

VIEWS.review = {
  title: "Review",
  order: 1,
  count: countRows(data.topics.queue.items),
  start: () => review.start(),
  place: () => ({ ...readFilters(), row: review.current?.position }),
  enter(place) {
    if (place) review.filter(place);
    focusRow();
  },
};
