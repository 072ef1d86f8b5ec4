// The table's text only ever enters the page as a text node, so it cannot become markup.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const find = (selector) => document.querySelector(selector);
const findAll = (selector) => [...document.querySelectorAll(selector)];

const findingByNumber = new Map(data.findings.map((finding) => [finding.number, finding]));
const rowByNumber = new Map(data.rows.map((row) => [row.number, row]));
for (const finding of data.findings) finding.listedRows = [];
for (const row of data.rows) findingByNumber.get(row.finding)?.listedRows.push(row);

const LINES_AT_A_TIME = 50;
const NO_FILTER = { problem: null, only: null, search: "", shown: LINES_AT_A_TIME };

// All that a reader has changed. It is kept in the browser's history, so that Back restores it.
const FIRST_STATE = {
  page: data.fingerprint,
  ...NO_FILTER, // `only` is a finding whose rows alone are listed.
  list: data.findings.length ? "findings" : "rows",
  sort: null, // a column's place and a direction
  finding: data.findings[0]?.number ?? null,
  row: data.findings.length ? data.findings[0].row : (data.rows[0]?.number ?? null),
  whole: false, // whether the series is shown whole, or around the finding
  axes: [0, 1],
};
// A report that is written again and then reloaded must not take the state of the one before.
const stateFrom = (saved) => (saved?.page === data.fingerprint ? saved : null);
let state = stateFrom(history.state) ?? FIRST_STATE;

// A passing change, such as a typed letter, gets no step of its own in the history.
function change(changes, { passing = false } = {}) {
  const next = { ...state, ...changes };
  if (JSON.stringify(next) === JSON.stringify(state)) return;
  state = next;
  show();
  try {
    history[passing ? "replaceState" : "pushState"](state, "");
  } catch {
    // Safari refuses more than 100 in 10 seconds, as a held key can ask for.
  }
}

const choiceOfFinding = (finding) => ({ finding: finding.number, row: finding.row });
const choiceOfRow = (row) => ({ finding: row.finding, row: row.number });

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

function fillTable(table, titles, lines) {
  const heading = make("tr", "", ...titles.map((title) => make("th", "", title)));
  // On paper a wide table becomes paragraphs, in which each cell has its title.
  for (const line of lines) {
    [...line.cells].forEach(
      (cell, place) => (cell.dataset.title = heading.cells[place].textContent),
    );
  }
  table.replaceChildren(make("thead", "", heading), make("tbody", "", ...lines));
}

function chip(kind) {
  const element = make("span", "chip", data.kinds[kind].name);
  element.dataset.kind = kind;
  return element;
}

const commas = (number) => number.toLocaleString("en");
const countOf = (count, noun) => `${commas(count)} ${noun}${count === 1 ? "" : "s"}`;
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const scoreText = (score) => String(Number(score.toPrecision(3)));
const nameOf = (row) =>
  row.label ? `${row.label} (row ${commas(row.number)})` : `Row ${commas(row.number)}`;

// A computed number may have 17 digits. The download keeps them all.
function cellText(row, place) {
  const text = row.cells[place];
  const isLong = row.values[place] !== null && /^-?\d+\.\d{9,}(e[-+]?\d+)?$/.test(text);
  return isLong ? String(Number(Number(text).toPrecision(7))) : text;
}
