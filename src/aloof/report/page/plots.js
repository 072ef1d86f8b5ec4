// The plots. A trace whose `meta` is "row" or "finding" has marks that a reader can choose.

const REACH = 12; // pixels from a flagged mark within which it wins over any other
const PAPER = { width: 670, height: 330 };
const RING = {
  name: "Chosen",
  mode: "markers",
  marker: { symbol: "circle-open", size: 18, color: "#1c2430", line: { width: 1.5 } },
  showlegend: false,
  hoverinfo: "skip",
};
const isTouch = matchMedia("(pointer: coarse)").matches;
const CONFIG = {
  responsive: true,
  displaylogo: false,
  showSendToCloud: false,
  // Named one by one, so that no later Plotly adds a button that uploads the data.
  modeBarButtons: [
    isTouch
      ? ["zoomIn2d", "zoomOut2d", "autoScale2d"]
      : ["toImage", "zoom2d", "pan2d", "autoScale2d"],
  ],
};
const placeOfDot = new Map(data.dots.map((number, place) => [number, place]));

function chosenMark(traces) {
  for (const trace of traces) {
    const place =
      trace.customdata?.indexOf(trace.meta === "finding" ? state.finding : state.row) ?? -1;
    if (place >= 0) return { x: trace.x[place], y: trace.y[place] };
  }
  return null;
}

// `view` names what is shown. While it stays the same only the ring moves, and any zoom stays.
function draw(plot, view, figureOf) {
  if (plot.view !== view) {
    const { data: traces, layout } = figureOf();
    const rings = traces.some((trace) => trace.meta) ? [{ ...RING, x: [], y: [] }] : [];
    if (layout.height) plot.style.height = `${layout.height}px`;
    if (plot.view === undefined) listenTo(plot);
    Plotly.react(
      plot,
      [...traces, ...rings],
      { ...structuredClone(layout), height: undefined },
      CONFIG,
    );
    plot.view = view;
  }
  const [ring, mark] = [plot.data.at(-1), chosenMark(plot.data)];
  if (ring?.name === RING.name && (ring.x[0] !== mark?.x || ring.y[0] !== mark?.y)) {
    Plotly.restyle(plot, { x: [mark ? [mark.x] : []], y: [mark ? [mark.y] : []] }, [
      plot.data.length - 1,
    ]);
  }
  return mark;
}

// Plotly prefers the smaller of two marks, so a normal row would take the pointer from a flagged one.
function flaggedMarkNear(plot, event) {
  const { xaxis, yaxis } = plot._fullLayout;
  const area = plot.querySelector(".nsewdrag").getBoundingClientRect();
  const [x, y] = [event.clientX - area.left, event.clientY - area.top];
  const reach = isTouch ? 2 * REACH : REACH;
  if (x < -4 || y < -4 || x > area.width + 4 || y > area.height + 4) return null;
  let nearest = null;
  plot.data.forEach((trace, curveNumber) => {
    if (!trace.meta || trace.visible === "legendonly") return;
    trace.customdata.forEach((number, pointNumber) => {
      if (trace.x[pointNumber] === null || trace.y[pointNumber] === null) return;
      const distance = Math.hypot(
        xaxis.d2p(trace.x[pointNumber]) - x,
        yaxis.d2p(trace.y[pointNumber]) - y,
      );
      if (distance < (nearest?.distance ?? reach)) {
        nearest = { distance, curveNumber, pointNumber, number, meta: trace.meta };
      }
    });
  });
  return nearest;
}

function chooseMark(plot, { meta, number }) {
  const item = (meta === "row" ? rowByNumber : findingByNumber).get(number);
  const remark = plot.nextElementSibling;
  if (!item) {
    remark.textContent = `Row ${commas(number)} is flagged, but is not among those that this page lists.`;
    return;
  }
  // What is above the plot may change its height.
  const before = plot.getBoundingClientRect().top;
  chooseFromOutside(meta === "row" ? choiceOfRow(item) : choiceOfFinding(item));
  if (plot.offsetParent) scrollBy(0, plot.getBoundingClientRect().top - before);
}

function listenTo(plot) {
  // Plotly would take a swipe for a zoom. Left to the browser, it scrolls, and a tap is a click.
  plot.addEventListener("touchstart", (event) => event.stopPropagation(), {
    capture: true,
    passive: true,
  });
  const onMove = (event) => {
    const mark = !event.buttons && flaggedMarkNear(plot, event);
    plot.classList.toggle("pointing", Boolean(mark));
    if (!mark) return;
    event.stopPropagation();
    Plotly.Fx.hover(plot, [{ curveNumber: mark.curveNumber, pointNumber: mark.pointNumber }]);
  };
  plot.addEventListener("mousemove", onMove, true);
  plot.addEventListener("mouseover", onMove, true);
  plot.addEventListener("click", (event) => {
    const mark = !event.target.closest(".modebar, .legend") && flaggedMarkNear(plot, event);
    if (mark) chooseMark(plot, mark);
  });
}

function scatterFigure() {
  const [x, y] = state.axes.map((place) => data.axes[place]);
  const { data: traces, layout } = data.figures.scatter;
  const along = (axis, trace) =>
    trace.customdata.map((number) => axis.values[placeOfDot.get(number)]);
  // Names were placed for the first two axes, and would collide on others.
  const mode = (trace) =>
    String(state.axes) === String(FIRST_STATE.axes) ? trace.mode : "markers";
  const kept = (axis, turn) => ({ ...axis.layout, uirevision: `axis ${state.axes[turn]}` }); // its zoom
  return {
    data: traces.map((trace) => ({
      ...trace,
      mode: mode(trace),
      x: along(x, trace),
      y: along(y, trace),
    })),
    layout: { ...layout, uirevision: "kept", xaxis: kept(x, 0), yaxis: kept(y, 1) },
  };
}

// Says what is chosen, since the list may be out of sight, and what could not be drawn.
function remarkOn(plot, mark, isScatter) {
  const metas = plot.data.map((trace) => trace.meta);
  const [finding, row] = [findingByNumber.get(state.finding), rowByNumber.get(state.row)];
  if (metas.includes("finding"))
    return mark ? `Ringed: ${[finding.group, finding.text].filter(Boolean).join(": ")}` : "";
  if (!metas.includes("row") || plot.parentElement.id === "series") return "";
  const sentences = [];
  if (row && mark && mark.x !== null && mark.y !== null) {
    sentences.push(`Ringed: ${nameOf(row)}${row.reason && `: ${row.reason}`}.`);
  } else if (row && mark && isScatter) {
    const lacking = data.axes[state.axes[mark.x === null ? 0 : 1]].name;
    sentences.push(`${nameOf(row)} can't be drawn here: it has no usable value in ${lacking}.`);
  } else if (row) {
    sentences.push(`${nameOf(row)} is not drawn here.`);
  }
  const flagged = plot.data[metas.indexOf("row")];
  const lost = flagged.customdata.filter(
    (_, place) => flagged.x[place] === null || flagged.y[place] === null,
  );
  if (lost.some((number) => number !== state.row)) {
    sentences.push(`${countOf(lost.length, "flagged row")} can't be drawn on these axes.`);
  }
  return sentences.join(" ");
}

function showPictures() {
  findAll("#scatter select").forEach((select, turn) => (select.selectedIndex = state.axes[turn]));
  for (const [name, figure] of Object.entries(data.figures)) {
    const plot = find(`#${name} .plot`);
    const isScatter = name === "scatter";
    const mark = isScatter
      ? draw(plot, String(state.axes), scatterFigure)
      : draw(plot, name, () => figure);
    plot.nextElementSibling.textContent = remarkOn(plot, mark, isScatter);
  }
}

function showCurve(place) {
  const curve = data.curves[place];
  find("#curve").hidden = !curve;
  if (!curve) return;
  const around = curve.windows[state.finding];
  const ranges = state.whole ? undefined : around;
  find("#curve h3").textContent = curve.title;
  const isExample = data.isFleet && state.row === null && !findingByNumber.get(state.finding).group;
  find("#curve .caption").textContent =
    (isExample ? "This series is only an example. " : "") + curve.caption;
  find("#whole").hidden = !around;
  find("#whole").textContent = state.whole ? "Show the finding" : "Show the whole series";
  draw(find("#curve .plot"), JSON.stringify([place, ranges, state.finding]), () => {
    const { data: traces, layout } = curve.figure;
    const within = (axis, range) => (range ? { ...axis, range } : axis);
    return {
      data: traces.map((trace) => ({ ...trace, x: trace.x ?? traces[0].x })),
      layout: {
        ...layout,
        shapes: layout.shapes.filter((shape) => shape.name === String(state.finding)),
        xaxis: within(layout.xaxis, ranges?.[0]),
        yaxis: within(layout.yaxis, ranges?.[1]),
      },
    };
  });
}

function setUpPlots() {
  findAll("#scatter select").forEach((select, turn) => {
    const axes = () =>
      state.axes.map((place, own) => (own === turn ? select.selectedIndex : place));
    select.addEventListener("change", () => change({ axes: axes() }));
  });
  // A plot keeps its size in pixels on paper, which would crop it.
  const drawn = () => findAll(".plot").filter((plot) => plot.data && plot.offsetParent);
  addEventListener("beforeprint", () => {
    for (const plot of drawn()) {
      Plotly.relayout(plot, {
        width: PAPER.width,
        height: parseInt(plot.style.height) || PAPER.height,
      });
    }
  });
  addEventListener("afterprint", () => {
    for (const plot of drawn())
      Plotly.relayout(plot, { width: null, height: null, autosize: true });
  });
}
