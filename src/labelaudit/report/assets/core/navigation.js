// The views, and the reviewer's place in them, which Back and a reload return to.

/**
 * A view has a `title`, and optionally an `order` and a `count` for its tab. Its element is
 * <main id="NAME-view">, which is made if no template has it. `start(element)` runs once.
 * If it has a state, `place()` returns that as plain values, and `enter(place)` restores it.
 */
const VIEWS = {};
let currentView;

/** Open a view at a `place`, or else as it was left. */
function go(name, place) {
  savePlace();
  history.pushState(null, "", `#${name}`);
  showView(place);
}

// Places are kept in storage, and not in the address: browsers limit how often that may change.
function savePlace() {
  if (!currentView) return;
  const saved = { place: VIEWS[currentView.name].place?.(), top: scrollY };
  memorise("sessionStorage", currentView.savedAs, saved);
}

function showView(place) {
  if (!history.state) history.replaceState(Math.random(), "");
  const name = Object.hasOwn(VIEWS, location.hash.slice(1)) ? location.hash.slice(1) : "overview";
  currentView = { name, savedAs: `${STORED}place:${history.state}` };
  for (const view in VIEWS) {
    byId(`${view}-view`).hidden = view !== name;
    byId(`to-${view}`).ariaCurrent = view === name ? "page" : null;
  }
  document.body.dataset.view = name;
  const saved = recall("sessionStorage", currentView.savedAs);
  VIEWS[name].enter?.(place ?? saved?.place);
  scrollTo(0, saved?.top ?? 0);
}

function startViews() {
  const views = Object.entries(VIEWS).sort(([, a], [, b]) => (a.order ?? 9) - (b.order ?? 9));
  for (const [name, { title, count }] of views) {
    const click = (event) => {
      event.preventDefault();
      go(name);
    };
    const number = count != null && html("span", { class: "count" }, commas(count));
    byId("views").append(html("a", { href: `#${name}`, id: `to-${name}`, click }, title, number));
    const id = `${name}-view`;
    if (!byId(id)) document.querySelector("footer").before(html("main", { id }));
  }
  for (const [name, view] of views) view.start?.(byId(`${name}-view`));
  history.scrollRestoration = "manual";
  addEventListener("popstate", () => {
    savePlace();
    showView();
  });
  addEventListener("pagehide", savePlace);
  showView();
}
