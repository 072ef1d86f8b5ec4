// The list as CSV, and as lines on the clipboard. The columns are those of --findings and of -o.

// As in table/write/text.py: an apostrophe goes before text that a spreadsheet would run.
const FORMULA = /^(?:\s*[-=+@]|[\t\r])/;
const HARMLESS = /^\s*(?:[-+]?[0-9.,]*(?:[eE][-+]?[0-9]+)?%?|-+)\s*$/;
const guarded = (text) => (FORMULA.test(text) && !HARMLESS.test(text) ? `'${text}` : text);
const quoted = (text) => `"${text.replaceAll('"', '""')}"`;

function recordsOf(items) {
  let records;
  if (state.list === "findings") {
    const names = ["kind", "column", "rows", "row", "group", "start", "end", "score", "text"];
    records = [
      ["finding", ...names],
      ...items.map((item) => [item.number, ...names.map((name) => item[name])]),
    ];
  } else {
    const added = ["score", "reason", "kind", "column", "expected", "finding"];
    records = [
      [
        "row",
        ...data.columns.map((column) => column.name),
        ...added.map((name) => `outlier_${name}`),
      ],
      ...items.map((row) => [row.number, ...row.cells, ...added.map((name) => row[name])]),
    ];
  }
  return records.map((record) => record.map((value) => guarded(String(value ?? ""))));
}

// A semicolon or a tab is quoted too, since a spreadsheet may be set to split at it.
function asCsv(records) {
  const cell = (text) => (/[",;\t\r\n]/.test(text) ? quoted(text) : text);
  return records.map((record) => `${record.map(cell).join(",")}\r\n`).join("");
}

function asLines(records) {
  const flat = (text) => text.replace(/[\t\r\n\u0085\u2028\u2029]+/g, " ");
  const cell = (text) => (text.startsWith('"') ? quoted(flat(text)) : flat(text));
  return records.map((record) => `${record.map(cell).join("\t")}\n`).join("");
}

function download() {
  const items = matchingItems();
  const total =
    state.list === "rows" ? data.counts.new_rows : data.counts.findings - data.counts.known;
  const link = make("a");
  // Without the mark at its start, Excel would not read the file as UTF-8.
  link.href = URL.createObjectURL(
    new Blob(["\ufeff", asCsv(recordsOf(items))], { type: "text/csv" }),
  );
  link.download = `${state.list}${items.length < total ? `-${items.length}-of-${total}` : ""}.csv`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

async function copy() {
  const items = matchingItems();
  try {
    await navigator.clipboard.writeText(asLines(recordsOf(items)));
    find("#status").textContent = `Copied ${countOf(items.length, LISTS[state.list].noun)}.`;
  } catch {
    find("#status").textContent = "The browser would not copy. Select the lines, or download them.";
  }
  setTimeout(showList, 4000);
}

// The browser's own copy would break a line at each cell, and pass formulas on.
function copySelection(event) {
  const selection = getSelection();
  const isSelected = (element) => selection.containsNode(element, true);
  if (selection.isCollapsed || findAll("#list td").filter(isSelected).length < 2) return;
  if (isSelected(find("#chosen")) || isSelected(find("#tabs"))) return;
  const items = findAll("#list tbody tr")
    .filter(isSelected)
    .map((line) => line.item);
  event.clipboardData.setData("text/plain", asLines(recordsOf(items).slice(1)));
  event.preventDefault();
}

function setUpExport() {
  find("#download").addEventListener("click", download);
  find("#copy").addEventListener("click", copy);
  document.addEventListener("copy", copySelection);
}
