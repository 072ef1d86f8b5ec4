// The chosen finding, and one of its rows beside the rows most like it.

function showFinding(finding) {
  if (!finding) return find("#about").replaceChildren();
  const facts = [
    finding.group,
    finding.rows > 1 && countOf(finding.rows, "row"),
    `score ${scoreText(finding.score)}`,
  ];
  const isDrawn = !finding.start || finding.curve !== null;
  find("#about").replaceChildren(
    make(
      "h2",
      "",
      `Finding ${commas(finding.number)} `,
      chip(finding.kind),
      make("small", "", facts.filter(Boolean).join(" · ")),
    ),
    make("p", "statement", finding.text),
    make(
      "p",
      "caption",
      data.kinds[finding.kind].meaning,
      isDrawn ? "" : " This page has no room to draw its series.",
    ),
  );
}

function strip(own, others) {
  const all = [own, ...others].filter((value) => value !== null);
  const [low, high] = [Math.min(...all), Math.max(...all)];
  const mark = (className, value) => {
    const element = make("i", className);
    element.style.left = `${high > low ? ((value / 2 - low / 2) / (high / 2 - low / 2)) * 100 : 50}%`;
    return element;
  };
  const marks = others.map((value) => mark("other", value));
  return make("div", "strip", ...marks, own === null ? "" : mark("own", own));
}

// What the similar rows have, untrimmed, so that it agrees with the list of them.
function similarCells(row, place) {
  const { texts, values } = data.columns[place];
  const entries = row.similar?.cells[place] ?? [];
  const numbers = entries
    .filter((entry) => values[entry] !== null)
    .sort((a, b) => values[a] - values[b]);
  if (numbers.length) {
    const ends = new Set([texts[numbers[0]], texts[numbers.at(-1)]]);
    return [
      [...ends].join(" to "),
      strip(
        row.values[place],
        numbers.map((entry) => values[entry]),
      ),
    ];
  }
  const count = (entry) => entries.filter((other) => other === entry).length;
  const names = [...new Set(entries)]
    .sort((a, b) => count(b) - count(a))
    .map((entry) => texts[entry]);
  return [
    names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : ""),
    "",
  ];
}

function blamedFirst(row, places) {
  return [
    ...row.blamed.filter((place) => places.includes(place)),
    ...places.filter((place) => !row.blamed.includes(place)),
  ];
}

function showCells(row) {
  const lines = blamedFirst(row, [...data.columns.keys()]).map((place) => {
    const { name } = data.columns[place];
    const word = row.kind === "row" ? "typically" : "expected";
    const expected =
      name === row.column && row.expected ? make("small", "", `${word} ${row.expected}`) : "";
    const cells = [name, make("div", "", make("span", "", cellText(row, place)), expected)];
    const line = make(
      "tr",
      "",
      ...[...cells, ...(row.similar ? similarCells(row, place) : [])].map((cell) =>
        make("td", "", cell),
      ),
    );
    line.classList.toggle("blamed", row.blamed.includes(place));
    return line;
  });
  fillTable(
    find("#cells"),
    ["Column", "This row", ...(row.similar ? [capitalised(data.others), ""] : [])],
    lines,
  );
  const key = find("#cells .strip")
    ? [make("i", "key own"), "this row", make("i", "key other"), data.others]
    : [];
  const ranges = row.blamed.map((place) => similarCells(row, place));
  if (row.kind === "row" && ranges.some(([text, strip]) => strip && !row.reason.includes(text))) {
    key.push(
      make(
        "div",
        "",
        "The range in the reason is trimmed: it leaves out the lowest and the highest.",
      ),
    );
  }
  if (!row.similar && data.rows.some((other) => other.similar && other.kind === row.kind)) {
    key.push(make("div", "", `This page has the ${data.others} of only the oddest rows.`));
  }
  if (data.columns.length < data.width) {
    key.push(
      make(
        "div",
        "",
        `These are ${commas(data.columns.length)} of the ${commas(data.width)} columns.`,
      ),
    );
  }
  find("#key").replaceChildren(...key);
}

function showSimilarRows(row) {
  const places = blamedFirst(row, Object.keys(row.similar?.cells ?? {}).map(Number));
  find("#similar").hidden = !places.length;
  if (!places.length) return;
  const { numbers, cells } = row.similar;
  const lineWith = (texts) => make("tr", "", ...texts.map((text) => make("td", "", text)));
  const lines = cells[places[0]].map((_, turn) => {
    const texts = places.map((place) => data.columns[place].texts[cells[place][turn]]);
    return lineWith([turn < numbers.length ? commas(numbers[turn]) : "", ...texts]);
  });
  const own = lineWith([commas(row.number), ...places.map((place) => cellText(row, place))]);
  fillTable(
    find("#similar table"),
    ["Row", ...places.map((place) => data.columns[place].name)],
    [own, ...lines],
  );
  const origin = data.areOthersFitted ? ", from the table that the model learned from" : "";
  find("#similar summary").textContent = `List the ${data.others}${origin}`;
}

function showChosen() {
  const [finding, row] = [findingByNumber.get(state.finding), rowByNumber.get(state.row)];
  showFinding(finding);
  showCurve(row ? row.curve : finding?.curve);
  find("#row").hidden = !row;
  if (!row) return;
  find("#row h3").textContent = nameOf(row);
  const reason = finding
    ? row.reason
    : `Its score is ${scoreText(row.score)}, which is not beyond the cut.`;
  find("#reason").textContent = finding?.text.includes(reason) ? "" : reason;
  const siblings = finding?.listedRows ?? [];
  find("#steps").hidden = !(finding?.rows > 1);
  if (finding) {
    const cut = siblings.length < finding.rows ? ` listed, of ${commas(finding.rows)}` : "";
    find("#steps span").textContent =
      `${siblings.indexOf(row) + 1} of ${commas(siblings.length)}${cut}`;
  }
  showCells(row);
  showSimilarRows(row);
}

function setUpChosen() {
  const step = (by) => () => {
    const rows = findingByNumber.get(state.finding).listedRows;
    const next = rows.at((rows.indexOf(rowByNumber.get(state.row)) + by) % rows.length);
    change(choiceOfRow(next), { passing: true });
  };
  find("#previous").addEventListener("click", step(-1));
  find("#next").addEventListener("click", step(1));
  find("#its-rows").addEventListener("click", () => {
    change({ ...NO_FILTER, list: "rows", sort: null, only: state.finding });
    find("#tabs").scrollIntoView({ block: "nearest" });
  });
  find("#whole").addEventListener("click", () =>
    change({ whole: !state.whole }, { passing: true }),
  );
}
