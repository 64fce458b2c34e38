// Download the decisions, and show the commands that use them.

function download() {
  if (!decisions.unsaved) decisions.load(); // another tab may have decided this instant
  const url = URL.createObjectURL(new Blob([decisions.asCsv()], { type: "text/csv" }));
  const local = new Date(Date.now() - 60_000 * new Date().getTimezoneOffset());
  const time = local.toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-");
  const timed = (text) => text.replaceAll(data.time, time);
  html("a", { href: url, download: timed(data.download) }).click();
  put(byId("download-name"), timed(data.download));
  put(byId("command"), timed(data.apply));
  if (data.again) put(byId("next-command"), timed(data.again));
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
  byId("apply-dialog").showModal();
}

function startDownloads() {
  const draw = () => {
    const n = decisions.all().length;
    put(byId("decided"), commas(n));
    byId("download").disabled = !n;
    byId("unsaved").hidden = !decisions.unsaved;
  };
  draw();
  decisions.addEventListener("change", draw);
  byId("download").addEventListener("click", download);
  addEventListener("beforeunload", (event) => {
    if (decisions.unsaved && decisions.all().length) event.preventDefault();
  });
}
