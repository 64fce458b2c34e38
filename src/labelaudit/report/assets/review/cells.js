// The cells of a row: as a card of prose and pictures, or as text in a grid.

const fields = data.fields.map((field, at) => ({ ...field, at }));
const proseFields = fields.filter((field) => field.prose);
const shortFields = fields.filter((field) => !field.prose);
const hasImages = Object.values(data.rows).some((row) => "image" in row);
// Prose and pictures are set as cards, and a few short cells fit under them. Others need a grid.
const hasCards = hasImages || proseFields.length > 0;
const hasGrid = shortFields.length > (hasCards ? 3 : 0);

function picture(row) {
  if (!row.image) return html("span", { class: "picture missing" }, "No image");
  // Only tiny images are stored as PNG, and smoothing would blur them.
  const kind = row.image.startsWith("data:image/png") ? "picture pixels" : "picture";
  return html("img", { class: kind, src: row.image, alt: "The row's image" });
}

function cardText(position) {
  const { cells } = data.rows[position];
  const prose = proseFields.map(({ name, at }) => [
    proseFields.length > 1 && html("h3", {}, name),
    html("p", { class: "prose", dir: "auto" }, cells[at] || "—"),
  ]);
  const short = hasGrid ? [] : shortFields.map(({ name, at }) => `${name}: ${cellText(cells[at])}`);
  return [prose, short.length > 0 && html("p", { class: "muted small" }, short.join(" · "))];
}

function source(position) {
  const doubt = data.rows[position].flagged && html("em", {}, "flagged too");
  return html("span", { class: "place" }, placeOf(position), " ", doubt);
}

/** A short cell. Long fractions are rounded, so that they leave room for the other columns. */
function cellText(text) {
  const [, whole, mark] = text.match(/^-?(\d+)([.,])\d{4,}(?:e[-+]?\d+)?$/i) ?? [];
  if (!mark) return text || "—";
  const digits = Math.min(Math.max(5, whole.length + 1), 21);
  return String(Number(Number(text.replace(",", ".")).toPrecision(digits))).replace(".", mark);
}
