// The page's data, and helpers to build elements. Text from the data only ever becomes text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (name === "style") for (const rule in value) node.style.setProperty(rule, value[rule]);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  return put(node, children);
}

/** Replace a node's children with nodes and text, in nested lists. False and null are skipped. */
function put(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((x) => x !== false && x != null));
  return node;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const commas = (n) => n.toLocaleString("en");
const plural = (n, word) => `${commas(n)} ${word}${n === 1 ? "" : "s"}`;
const percent = (share) => (share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);
const compact = new Intl.NumberFormat("en", { notation: "compact" }).format;
const fold = (text) => text.normalize("NFKC").toLowerCase().trim();
const sum = (numbers) => numbers.reduce((total, n) => total + n, 0);
const placeOf = (position) => `${data.placeName} ${data.rows[position].place}`;
const countRows = (items) => sum(items.map((item) => item.keys.length));
const narrow = matchMedia("(max-width: 640px)");

/** A function of one argument that works out each result once. */
function cached(compute) {
  const results = new Map();
  return (value) => results.get(value) ?? results.set(value, compute(value)).get(value);
}

/** How each kind of label is shown and chosen. kinds/class.js describes an entry. */
const KINDS = {};
const kind = () => KINDS[data.kind];

/** Read or write a JSON value in "localStorage" or "sessionStorage", which may be turned off. */
function recall(store, name) {
  try {
    return JSON.parse(window[store].getItem(name));
  } catch {
    return null;
  }
}

function memorise(store, name, value) {
  try {
    if (value == null) window[store].removeItem(name);
    else window[store].setItem(name, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}
