// The list of findings and the list of rows: filtering, sorting, and choosing a line.

const when = (finding) => finding.start?.replace("T", " ").replace(/(\d\d:\d\d):00$/, "$1") ?? "";

// A column has a title, the `text` of an item, and what it sorts by if that is not the text.
const LISTS = {
  findings: {
    noun: "finding",
    items: data.findings,
    choice: choiceOfFinding,
    isChosen: (finding) => finding.number === state.finding,
    findingOf: (finding) => finding,
    words: (finding) => [
      finding.text,
      finding.group,
      data.kinds[finding.kind].name,
      ...finding.listedRows.flatMap(wordsOfRow),
    ],
    rest: "--findings FILE writes them all",
    columns: [
      { title: "No.", style: "rank", text: (f) => commas(f.number), key: (f) => f.number },
      { title: "Kind", text: (f) => data.kinds[f.kind].name, content: (f) => chip(f.kind) },
      data.findings.some((f) => f.group) && {
        title: "Group",
        style: "group",
        text: (f) => f.group ?? "",
      },
      data.findings.some((f) => f.start) && {
        title: "Start",
        style: "when",
        text: when,
        key: startOf,
      },
      {
        title: "Rows",
        style: "extent",
        text: (f) => (f.rows === 1 ? `row ${commas(f.row)}` : f.rows ? countOf(f.rows, "row") : ""),
        key: (f) => f.rows,
        isFalling: true,
      },
      { title: "Text", style: "text", text: (f) => f.text },
    ].filter(Boolean),
  },
  rows: {
    noun: data.findings.length ? "flagged row" : "row",
    items: data.rows,
    choice: choiceOfRow,
    isChosen: (row) => row.number === state.row,
    findingOf: (row) => findingByNumber.get(row.finding),
    words: wordsOfRow,
    rest: "-o FILE --only-flagged writes them all",
    columns: [
      {
        title: "Row",
        style: "number",
        text: (row) => commas(row.number),
        key: (row) => row.number,
      },
      {
        title: "Score",
        style: "number",
        text: (row) => scoreText(row.score),
        key: (row) => row.score,
        isFalling: true,
      },
      ...data.columns.map((column, place) => {
        const isOrdered = data.rows.some((row) => row.values[place] !== null);
        return {
          title: column.name,
          place,
          text: (row) => cellText(row, place),
          key: isOrdered ? (row) => row.values[place] : undefined,
        };
      }),
      data.findings.length && { title: "Reason", style: "reason", text: (row) => row.reason },
    ].filter(Boolean),
  },
};

function wordsOfRow(row) {
  return [row.number, commas(row.number), row.label, row.reason, ...row.cells];
}

// A time that is a plain number sorts as one, and ISO 8601 sorts as text.
function startOf(finding) {
  return finding.start && !isNaN(finding.start) ? Number(finding.start) : finding.start;
}

function passes(list, item) {
  const finding = list.findingOf(item);
  if (state.problem !== null && finding?.problem !== state.problem) return false;
  if (state.only !== null && finding?.number !== state.only) return false;
  const wanted = state.search.trim().toLowerCase();
  if (!wanted) return true;
  item.searched ??= list.words(item).join("\n").toLowerCase();
  return item.searched.includes(wanted);
}

const collator = new Intl.Collator(undefined, { numeric: true });

function matchingItems() {
  const list = LISTS[state.list];
  const items = list.items.filter((item) => passes(list, item));
  if (!state.sort) return items;
  const [place, direction] = state.sort;
  const keyOf = list.columns[place].key ?? ((item) => list.columns[place].text(item) || null);
  return items.sort((first, second) => {
    const [a, b] = [keyOf(first), keyOf(second)];
    if (a === null || b === null) return (a === null) - (b === null); // Gaps go last.
    return direction * (typeof a === "number" ? a - b : collator.compare(a, b));
  });
}

// How many there are in the whole table, of which the page may hold only some.
function totalCount() {
  if (!data.findings.length) return data.rows.length;
  if (state.only !== null) return findingByNumber.get(state.only).rows;
  const problem = data.problems[state.problem];
  if (state.list === "rows") return problem?.rows ?? data.counts.new_rows;
  return problem?.findings ?? data.counts.findings - data.counts.known;
}

function statusText(matching, shown) {
  const list = LISTS[state.list];
  if (!data.findings.length && !state.search)
    return "None of them is flagged, so they go by their numbers.";
  const total = totalCount();
  const isInPart = (item) =>
    (state.only ?? state.problem) === null ||
    (state.only === null
      ? list.findingOf(item).problem === state.problem
      : item.finding === state.only);
  const held = list.items.filter(isInPart).length;
  let part = "";
  if (state.only !== null) part = ` of finding ${commas(state.only)}`;
  else if (state.problem !== null)
    part = ` under “${findAll(".tile b")[state.problem].textContent}”`;

  const sentences = [
    `${countOf(total, list.noun)}${part}${state.sort || total < 2 ? "" : ", the worst first"}.`,
  ];
  if (held < total) sentences.push(`This page holds ${commas(held)} of them; ${list.rest}.`);
  if (state.search.trim())
    sentences.push(`Filtered to the ${commas(matching)} with “${state.search.trim()}”.`);
  if (shown < matching)
    sentences.push(
      `The first ${commas(shown)} are shown; “Show all” on the screen gives the rest.`,
    );
  if (state.list === "rows" && data.columns.length < data.width) {
    sentences.push(`It has ${commas(data.columns.length)} of the ${commas(data.width)} columns.`);
  }
  return sentences.join(" ");
}

function sortButton(column, place) {
  const button = make("button", "", column.title);
  button.addEventListener("click", () => {
    const [before, direction] = state.sort ?? [];
    change(
      { sort: [place, before === place ? -direction : column.isFalling ? -1 : 1] },
      { passing: true },
    );
    find("#list").tHead.querySelectorAll("button")[place].focus({ preventScroll: true });
  });
  return button;
}

function lineOf(list, item) {
  const cells = list.columns.map((column) => {
    const cell = make("td", column.style, column.content?.(item) ?? column.text(item));
    cell.classList.toggle("blamed", item.blamed?.includes(column.place) ?? false);
    return cell;
  });
  return Object.assign(make("tr", "", ...cells), { item });
}

let listedAs = null; // The lines stay while only the choice changes, and so does the focus.
let lastChoice = null;

function showList() {
  const list = LISTS[state.list];
  const table = find("#list");
  const items = matchingItems();
  const reach = Math.ceil((items.findIndex(list.isChosen) + 1) / LINES_AT_A_TIME) * LINES_AT_A_TIME;
  const order = JSON.stringify([state.list, state.problem, state.only, state.search, state.sort]);
  const before = listedAs === order ? table.tBodies[0].rows.length : 0;
  // A list that has just been sorted is shown from its top, and any other at the chosen line.
  const choice = `${state.finding} ${state.row}`;
  const goesToChoice = choice !== lastChoice || (listedAs !== order && !state.sort);
  const shown = Math.min(items.length, Math.max(state.shown, goesToChoice ? reach : 0, before));
  lastChoice = choice;
  if (listedAs !== order || shown !== before) {
    fillTable(
      table,
      list.columns.map(sortButton),
      items.slice(0, shown).map((item) => lineOf(list, item)),
    );
    table.className = state.list === "rows" ? "rows stacks" : "findings";
    table.ariaLabel = `${capitalised(list.noun)}s`;
    const heading = state.sort && table.tHead.rows[0].cells[state.sort[0]];
    heading?.setAttribute("aria-sort", state.sort[1] > 0 ? "ascending" : "descending");
    if (listedAs !== order) table.parentElement.scrollTop = 0;
    listedAs = order;
  }
  table.parentElement.style.setProperty("--content", `${table.offsetHeight + 20}px`);
  // The list is one stop for Tab, and the arrows move within it.
  const lines = [...table.tBodies[0].rows];
  const chosen = lines.find((line) => list.isChosen(line.item));
  for (const line of lines) {
    line.ariaSelected = line === chosen;
    line.tabIndex = line === (chosen ?? lines[0]) ? 0 : -1;
  }
  if (chosen && goesToChoice) reveal(chosen);

  find("#status").textContent = statusText(items.length, shown);
  find("#more").hidden = shown === items.length;
  find("#more").textContent = `Show all ${commas(items.length)}`;
  find("#clear").hidden = state.problem === null && state.only === null && !state.search;
  if (find("#search").value !== state.search) find("#search").value = state.search;
  for (const tab of findAll("#tabs button")) tab.ariaPressed = tab.dataset.list === state.list;
  findAll(".tile").forEach((tile, place) => (tile.ariaPressed = place === state.problem));
}

// Scrolls the list alone, and never the page.
function reveal(line) {
  const box = find("#listing .scroll");
  const [outer, inner] = [box.getBoundingClientRect(), line.getBoundingClientRect()];
  const top = outer.top + find("#list").tHead.offsetHeight;
  if (inner.top < top) box.scrollTop -= top - inner.top;
  else if (inner.bottom > outer.bottom) box.scrollTop += inner.bottom - outer.bottom;
}

// From a plot. A filter that would hide the choice is dropped.
function chooseFromOutside(choice) {
  const item =
    state.list === "rows" ? rowByNumber.get(choice.row) : findingByNumber.get(choice.finding);
  change({ ...choice, ...(item && !passes(LISTS[state.list], item) ? NO_FILTER : {}) });
}

function onKeyInList(event) {
  const line = event.target.closest("tbody tr");
  if (!line || event.altKey || event.ctrlKey || event.metaKey) return;
  const target = {
    ArrowDown: line.nextElementSibling,
    ArrowUp: line.previousElementSibling,
    Home: line.parentElement.firstElementChild,
    End: line.parentElement.lastElementChild,
    Enter: line,
    " ": line,
  }[event.key];
  if (target === undefined) return;
  event.preventDefault();
  if (!target) return;
  change(LISTS[state.list].choice(target.item), { passing: target !== line });
  target.focus({ preventScroll: true });
  reveal(target);
}

function setUpList() {
  find("#list").addEventListener("keydown", onKeyInList);
  find("#list").addEventListener("click", (event) => {
    const line = event.target.closest("tbody tr");
    if (!line || !getSelection().isCollapsed) return;
    change(LISTS[state.list].choice(line.item));
    const isBelow = find("#chosen").offsetTop > find("#listing").offsetTop;
    if (isBelow) find("#chosen").scrollIntoView();
  });
  find("#search").addEventListener("input", ({ target }) => {
    change({ search: target.value, shown: LINES_AT_A_TIME }, { passing: Boolean(state.search) });
  });
  find("#clear").addEventListener("click", () => {
    change(NO_FILTER);
    find("#search").focus({ preventScroll: true });
  });
  find("#more").addEventListener("click", () =>
    change({ shown: data.rows.length + data.findings.length }),
  );
  for (const tab of findAll("#tabs button")) {
    const list = tab.dataset.list;
    tab.addEventListener("click", () =>
      change({ list, sort: null, only: null, shown: LINES_AT_A_TIME }),
    );
  }
  findAll(".tile").forEach((tile, problem) => {
    tile.addEventListener("click", () => {
      if (state.problem === problem) return change(NO_FILTER);
      change({
        ...NO_FILTER,
        problem,
        ...choiceOfFinding(findingByNumber.get(data.problems[problem].worst)),
      });
      if (find("#listing").getBoundingClientRect().top > innerHeight - 200)
        find("#listing").scrollIntoView();
    });
  });
}
