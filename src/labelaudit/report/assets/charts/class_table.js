// The table of classes, which any column can sort.

const MAX_CLASSES = 1000;
const CLASS_COLUMNS = {
  label: "Label",
  rows: "Rows",
  likely: "Likely wrong",
  flagged: "Flagged",
  share: "Share",
};
const inLabelOrder = new Intl.Collator(undefined, { numeric: true }).compare;

function classRecords() {
  const { rows, likely_wrong, flagged, checked } = data.classCounts;
  return data.classes.map((label, code) => ({
    code,
    label,
    rows: rows[code],
    likely: likely_wrong[code],
    flagged: flagged[code],
    checked: checked[code],
    // Any row of a class that was not checked may be wrong.
    share: checked[code] ? flagged[code] / rows[code] : 1,
  }));
}

function drawClassTable(by = "share", ascending = false) {
  const compare = (a, b) =>
    by === "label" ? inLabelOrder(a.label, b.label) : a[by] - b[by] || a.rows - b.rows;
  const sorted = classRecords().sort((a, b) => (ascending ? compare(a, b) : compare(b, a)));
  const heading = ([column, title]) => {
    const click = () => {
      drawClassTable(column, column === by ? !ascending : column === "label");
      byId("classes").querySelector("[aria-sort] button").focus();
    };
    const attributes = {
      class: column !== "label" && "number",
      "aria-sort": column === by && (ascending ? "ascending" : "descending"),
    };
    return html("th", attributes, html("button", { class: "link", click }, title));
  };
  const number = (text) => html("td", { class: "number" }, text);
  const line = ({ code, label, rows, likely, flagged, share, checked }) =>
    html(
      "tr",
      {},
      html("th", {}, flagsLink(code, null, { title: label }, labelName(label, 80))),
      number(commas(rows)),
      checked
        ? [commas(likely), commas(flagged), percent(share)].map(number)
        : html("td", { class: "number muted", colspan: 3 }, "not checked"),
    );
  put(
    byId("classes"),
    html("thead", {}, html("tr", {}, Object.entries(CLASS_COLUMNS).map(heading))),
    html("tbody", {}, sorted.slice(0, MAX_CLASSES).map(line)),
  );
  put(byId("class-note"), sorted.length > MAX_CLASSES && `The first ${commas(MAX_CLASSES)} are listed.`);
}
