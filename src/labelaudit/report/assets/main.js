// Start the page, once every kind of label and every view has registered itself.

function startTheme() {
  const root = document.documentElement;
  root.dataset.theme = recall("localStorage", "labelaudit:theme") ?? "";
  byId("theme").addEventListener("click", () => {
    root.dataset.theme = getComputedStyle(root).colorScheme === "dark" ? "light" : "dark";
    memorise("localStorage", "labelaudit:theme", root.dataset.theme);
  });
}

for (const button of document.querySelectorAll("[data-close]")) {
  button.addEventListener("click", () => button.closest("dialog").close());
}
startTheme();
startDownloads();
startViews();
