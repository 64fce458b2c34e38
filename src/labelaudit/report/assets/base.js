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
const cut = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
const fold = (text) => text.normalize("NFKC").toLowerCase().trim();
const sum = (numbers) => numbers.reduce((total, n) => total + n, 0);
const labelOf = (code) => data.classes[code];
const placeOf = (position) => `${data.placeName} ${data.rows[position].place}`;
