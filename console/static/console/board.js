"use strict";

const BLUE = "#3b82f6", RED = "#ef4444", AMBER = "#f59e0b", TEAL = "#14b8a6", PURPLE = "#a855f7", GREY = "#8b93a1";
const LANES = [RED, AMBER, BLUE, TEAL, PURPLE];
// Happenings that are close together share a mark: a plot has room for this many.
const MARKS_ACROSS = 24;
const LONGEST_JOINED_S = 3;

// Each series is a key of a point, its label and its colour. `limit` is an objective, drawn as a dashed line.
const PLOTS = [
  { title: "Orders a second", series: [["orders", "placed", BLUE], ["rejected", "rejected or refused", RED]] },
  { title: "Placement, ms", limit: 100, log: true, series: [["placement50", "p50", BLUE], ["placement99", "p99", AMBER]] },
  { title: "Acknowledgement, ms", log: true, series: [["acknowledgement50", "p50", BLUE], ["acknowledgement99", "p99", AMBER]] },
  { title: "In flight against the cap", series: [["inFlight", "in flight", BLUE], ["cap", "cap", GREY]] },
  { title: "Lane depths", byLane: true, series: [["queued", "all", GREY]] },
  { title: "UNKNOWN orders", series: [["unknown", "unknown", RED]] },
  { title: "Prices behind, s", limit: 1.2, series: [["priceAge", "feed to socket", PURPLE]] },
  { title: "Sockets", series: [["sockets", "open", TEAL], ["slowCloses", "slow-reader closes", RED]] },
  { title: "Outbox lag, s", series: [["outboxLag", "oldest waiting", TEAL]] },
];

const holder = document.getElementById("plots");
const windowS = Number(holder.dataset.windowS);
let points = [];
let marks = [];

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function dashed(context, colour, fromX, fromY, toX, toY) {
  context.strokeStyle = colour;
  context.setLineDash([3, 3]);
  context.beginPath();
  context.moveTo(fromX, fromY);
  context.lineTo(toX, toY);
  context.stroke();
}

function markings(plot) {
  return {
    id: "markings",
    beforeDatasetsDraw({ ctx, chartArea: area, scales: { x, y } }) {
      ctx.save();
      ctx.font = "600 10px Inter";
      ctx.textAlign = "center";
      for (const mark of marks) {
        const across = x.getPixelForValue(mark.at);
        dashed(ctx, GREY, across, area.top, across, area.bottom);
        ctx.fillStyle = GREY;
        ctx.fillText(mark.label, across, area.top - 3);
      }
      if (plot.limit) dashed(ctx, RED, area.left, y.getPixelForValue(plot.limit), area.right, y.getPixelForValue(plot.limit));
      ctx.restore();
    },
  };
}

function build(plot) {
  const card = holder.appendChild(element("section", "", "card plot"));
  plot.legend = card.appendChild(element("h2", plot.title)).appendChild(element("span", ""));
  const canvas = card.appendChild(element("div", "")).appendChild(element("canvas", ""));
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", plot.title);
  const ticks = { color: GREY, font: { size: 10 } };
  const grid = { color: "#8882" };
  const isPowerOfTen = (value) => Number.isInteger(Math.log10(value));
  plot.chart = new Chart(canvas, {
    type: "line",
    plugins: [markings(plot)],
    options: {
      animation: false,
      parsing: false,
      maintainAspectRatio: false,
      spanGaps: LONGEST_JOINED_S,
      layout: { padding: { top: 12 } },
      interaction: { mode: "nearest", axis: "x", intersect: false },
      elements: { line: { borderWidth: 1.5 }, point: { radius: plot.log ? 1 : 0 } },
      plugins: { legend: { display: false }, tooltip: { callbacks: { title: ([item]) => clockText(item.parsed.x) } } },
      scales: {
        x: { type: "linear", grid: { display: false }, ticks: { ...ticks, callback: clockText, stepSize: windowS / 4, includeBounds: false, maxRotation: 0 } },
        y: {
          grid,
          afterFit: (axis) => { axis.width = 44; },
          ...(plot.log
            ? { type: "logarithmic", min: 1, suggestedMax: 1000, ticks, afterBuildTicks: (axis) => { axis.ticks = axis.ticks.filter((tick) => isPowerOfTen(tick.value)); } }
            : { min: 0, suggestedMax: 2, ticks: { ...ticks, maxTicksLimit: 4, precision: 0 } }),
        },
      },
    },
  });
}

function draw(plot, now) {
  const lanes = [...new Set(points.flatMap(Object.keys))].filter((key) => key.startsWith("lane ")).sort();
  const series = [...(plot.byLane ? lanes : []).map((key, at) => [key, key.slice(5), LANES[at % LANES.length]]), ...plot.series];
  plot.chart.data.datasets = series.map(([key, label, colour]) => ({
    label,
    borderColor: colour,
    backgroundColor: colour,
    data: points.map((point) => ({ x: point.at, y: key in point ? point[key] : 0 })),
  }));
  plot.legend.replaceChildren(...series.map(([, label, colour]) => {
    const entry = element("small", label);
    entry.style.color = colour;
    return entry;
  }));
  Object.assign(plot.chart.options.scales.x, { min: now - windowS, max: now });
  plot.chart.update();
}

// A mark keeps its letter for as long as it is on the plots.
let lettered = 0;

function noteHappenings(point) {
  if (!point.happenings.length) return;
  if (!marks.length || point.at - marks.at(-1).at >= windowS / MARKS_ACROSS) {
    marks.push({ at: point.at, label: String.fromCharCode(65 + (lettered++ % 26)), lines: [] });
  }
  marks.at(-1).lines.push(...point.happenings.map((words) => [point.at, words]));
}

function tell() {
  const items = marks.toReversed().map((mark) => {
    const item = element("li", "");
    const lines = element("div", "");
    for (const [at, words] of mark.lines) lines.appendChild(element("p", words)).prepend(element("time", clockText(at)));
    item.append(element("b", mark.label), lines);
    return item;
  });
  document.getElementById("happenings").replaceChildren(...(items.length ? items : [element("li", "Nothing in this time.", "quiet")]));
}

function show(text) {
  const answer = JSON.parse(text);
  const isInWindow = (each) => each.at >= answer.now - windowS;
  answer.points.forEach(noteHappenings);
  points = [...points, ...answer.points].filter(isInWindow);
  marks = marks.filter(isInWindow);
  for (const part of ["above", "below"]) replace(document.getElementById(part), answer[part]);
  for (const plot of PLOTS) draw(plot, answer.now);
  tell();
}

function nextUrl() {
  const query = new URLSearchParams(location.search);
  query.set("after", points.at(-1)?.at ?? 0);
  return `${holder.dataset.url}?${query}`;
}

PLOTS.forEach(build);
follow(nextUrl, 1000, show)();
