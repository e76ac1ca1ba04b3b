// Metrics over time.
"use strict";

const RANGES = new Map([["10m", 600], ["1h", 3600], ["6h", 21600], ["1d", 86400], ["7d", 604800], ["all", Infinity]]);
const rangeName = (pick) => (RANGES.has(pick.range) ? pick.range : "1h");
const MOST_MODELS = 6;

/** A model's series in this window. A saved page may instead have one of periods. */
function seriesOf(world, model, name) {
  const own = world.history.series.filter((each) => each.stream === model.stream && each.model === model.model);
  return own.find((each) => each.window === name) ?? (world.live ? undefined : own[0]);
}

function lineOf(series, metric, style) {
  const [y, lower, upper] = ["metrics", "lower", "upper"].map((part) => series[part][metric]);
  return { x: series.time, n: series.n, y: y ?? series.time.map(() => null), lower, upper, ...style };
}

function timeChart({ world }, label, lines, more = {}) {
  if (!lines.some((line) => line.y.some((value) => value != null))) {
    return empty(lines.length ? "Undefined throughout this time." : "No history yet.");
  }
  const tip = (time) => {
    const then = lines[0].x[nearest(lines[0].x, time)];
    const values = lines.filter(({ x }) => x[0] <= then + 1 && then - 1 <= x.at(-1)).map((line) => {
      const at = nearest(line.x, then);
      const ends = line.lower?.[at] == null ? "" : ` (${between([line.lower[at], line.upper[at]])})`;
      return legendKey(line.colour, nameOf(line.label), ` ${number(line.y[at])}${ends}, n ${count(line.n[at])}`);
    });
    return [world.byRows ? `Row ${count(then)}` : moment(world, then), ...values, ...(more.notes?.(then) ?? [])];
  };
  const x = world.byRows ? { label: "rows" } : { time: true, zone: world.timezone };
  const dotted = lines.map((line) => ({ ...line, dots: !world.live && line.x.length <= 40 }));
  return chart(label, { lines: dotted, x, y: {}, height: 220, tip, ...more });
}

const firedAndResolved = (world, { stream, model }) => world.history.alerts.filter((each) =>
  each.stream === stream && each.model === model && [each.state, each.was].includes("firing"));

/** The times at which a model's alerts fired and resolved, and those during which any was firing. */
function alertMarks({ world, snapshot }, times) {
  const changes = firedAndResolved(world, snapshot);
  const [spans, began] = [firing(snapshot).map((alert) => [alert.since, Infinity]), new Map()];
  for (const change of changes) {
    const key = JSON.stringify([change.name, change.segment]);
    if (change.state === "firing") began.set(key, change.time);
    else spans.push([began.get(key) ?? -Infinity, change.time]);
  }
  const merged = [];
  for (const [from, to] of spans.sort((a, b) => (a[0] > b[0]) - (a[0] < b[0]))) {
    if (merged.length && from <= merged.at(-1)[1]) merged.at(-1)[1] = Math.max(to, merged.at(-1)[1]);
    else merged.push([from, to]);
  }
  const near = (time) => changes.filter((each) => Math.abs(each.time - time) < (times.at(-1) - times[0]) / 100);
  return {
    spans: merged,
    marks: changes.map(({ time, state }) => ({ x: time, colour: state === "firing" ? "bad" : "good" })),
    notes: (time) => near(time).slice(0, MOST_NOTICES).map((each) => `${each.name}: ${each.state}, ${ruleText(each)}`),
    keys: merged.length > 0 && [h("span.key.upright.bad", "alert fired"), h("span.key.upright.good", "resolved")],
  };
}

function trendCard(view) {
  const { world, pick, snapshot, name, metric } = view;
  const own = seriesOf(world, snapshot, name);
  if (!own && !world.live) return null;
  const place = (model) => (model.model === snapshot.comparison?.champion ? 0 : 1);
  const others = view.siblings.filter((model) => model.model !== snapshot.model).sort((a, b) => place(a) - place(b));
  const lines = [snapshot, ...others.slice(0, MOST_MODELS - 1)].flatMap((model, at) => {
    const series = seriesOf(world, model, name);
    return series ? lineOf(series, metric.name, { label: model.model, colour: `series-${at}`, width: at ? 1.25 : 2 }) : [];
  });
  const rules = snapshot.alerts.map((alert) => alert.rule).filter((rule) => rule.metric === metric.name && rule.window === name && !rule.segment);
  const limits = [...new Set(rules.flatMap((rule) => [rule.below, rule.above]))].filter((limit) => limit != null);
  const marks = alertMarks(view, own?.time ?? []);
  const notes = [
    `${metric.text}, in the window ${own?.window ?? name}.`,
    lines[0]?.lower && "Bands are 95% intervals.",
    others.length >= MOST_MODELS && `${MOST_MODELS} of ${others.length + 1} models are drawn.`,
  ];
  const tools = [
    menu("Metric", "metric", view.catalogue.map((each) => each.name), metric.name),
    world.live && switcher("Time range", "range", [...RANGES.keys()], rangeName(pick)),
  ];
  const keys = [marks.keys, limits.length > 0 && h("span.key.dashed", "alert limit")];
  return card("trend", `${metric.name} over time`, { note: notes.filter(Boolean).join(" "), tools, size: "full" },
    timeChart(view, `${metric.name} over time`, lines, { ...marks, limits, keys, height: 280 }));
}

function regressionCards(view) {
  const { world, snapshot, name } = view;
  const series = seriesOf(world, snapshot, name);
  const lines = (...metrics) => !series ? []
    : metrics.map((label, at) => lineOf(series, label, { label, colour: `series-${at}` }));
  const windows = world.windows[snapshot.stream].map((each) => [each, snapshot.windows[each]]);
  const byWindow = (metric, title, note, mark) => {
    const draw = whiskers(windows.map(([, each]) => [each.metrics[metric], each.intervals[metric]]), mark);
    return card(`${metric}-by-window`, title, { note, size: "half" },
      table(title, ["Window", ">Rows", `>${metric}`, "95% interval"], windows.map(([label, each]) =>
        h("tr", rowHead(label), countCell(each.n), metricCell(each, metric),
          h("td.wide", draw(each.metrics[metric], each.intervals[metric]))))));
  };
  return [
    (series || world.live) && [
      card("sizes", "Size of the errors", { note: "rmse pulling away from mae means that a few errors are large.", size: "half" },
        timeChart(view, "mae and rmse over time", lines("mae", "rmse"))),
      card("lean", "Direction of the errors", { note: "A band clear of zero means predictions run too high or too low.", size: "half" },
        timeChart(view, "bias over time", lines("bias"), { limits: [0], limitColour: "muted" })),
    ],
    windows.length > 1 && [
      byWindow("mae", "Error by window", "A short window apart from a long one shows a recent change."),
      byWindow("bias", "Bias by window", "The upright line is zero.", 0),
    ],
  ];
}
