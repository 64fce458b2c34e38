// The list of items. Only those in view exist as elements, however long it is.

const SHORT_LABEL = 13;

class ItemList {
  constructor(onChoose) {
    Object.assign(this, { onChoose, items: [], box: byId("queue") });
    const labels = Object.values(data.topics).flatMap(({ items }) =>
      items.flatMap((item) => [item.given, item.suggested]),
    );
    this.stacked = [...new Set(labels)].some((label) => widthOf(label) > SHORT_LABEL);
    this.height = this.stacked ? 70 : 54;
    this.box.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.reveal()).observe(this.box);
  }

  show(items, current) {
    Object.assign(this, { items, current });
    byId("queue-rows").style.height = `${items.length * this.height}px`;
    this.draw();
  }

  reveal() {
    const { box, height } = this;
    const top = this.items.indexOf(this.current) * height;
    const lowest = top + 2 * height - box.clientHeight;
    box.scrollTop = Math.min(Math.max(box.scrollTop, lowest), top - height);
    this.draw();
  }

  draw() {
    const first = Math.max(0, Math.floor(this.box.scrollTop / this.height) - 5);
    const visible = this.items.slice(first, first + 11 + this.box.clientHeight / this.height);
    const entries = visible.map((item, i) => this.entry(item, first + i));
    put(byId("queue-rows"), entries);
  }

  entry(item, index) {
    const { cells, image } = data.rows[item.position];
    const { height, stacked } = this;
    const glimpse = proseFields.length ? cells[proseFields[0].at] : placeOf(item.position);
    const size = item.keys.length > 1 && html("b", {}, `${plural(item.keys.length, "row")} · `);
    const judged = item.given !== "" && !TOPICS[item.topic].blind;
    const suspicion = judged && html("span", { class: "place" }, item.suspicion.toFixed(2));
    return html(
      "div",
      {
        class: "entry",
        "aria-current": item === this.current && "true",
        style: { top: `${index * height}px`, height: `${height}px` },
        click: () => this.onChoose(item),
      },
      image && picture({ image }),
      html(
        "div",
        {},
        move(item, hasImages ? 18 : 24, { stacked }),
        html("p", { class: "muted small" }, size, cut(glimpse, 100)),
      ),
      decisions.of(item) ? badge(item) : suspicion,
    );
  }
}
