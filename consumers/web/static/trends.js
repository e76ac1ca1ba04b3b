// A window's metrics over time.

const RANGES = new Map([["10m", 600], ["1h", 3600], ["6h", 21600], ["1d", 86400], ["7d", 604800], ["all", Infinity]]);
const rangeName = (pick, model) => (RANGES.has(pick.range) ? pick.range : hasSlowLabels(model) ? "7d" : "1h");
const overviewRange = ({ models }) => (models.some((model) => labelDelay(model, "p90") >= SLOW_LABEL_SECONDS) ? "7d" : "1h");
const rangeSwitcher = ({ pick, snapshot }) =>
  h("span.menu", "Range", switcher("Time range", "range", [...RANGES.keys()], rangeName(pick, snapshot)));
const MOST_MODELS = 6;
const NO_HISTORY = { series: [], alerts: [] };

const historyOf = (world, { stream, model }, name) =>
  world.history.series.find((each) => each.stream === stream && each.model === model && each.window === name);

/** A model's history in this window. Segments and logs have none, and have their periods instead. */
function seriesOf(world, model, name, segment) {
  return world.live && !segment ? historyOf(world, model, name) : periodSeries(world, model, segment);
}

/** Those to draw beside a model, with the champion first. */
function rivalsOf(world, { stream, model, comparison }) {
  const place = (each) => (each.model === comparison?.champion ? 0 : 1);
  return world.models.filter((each) => each.stream === stream && each.model !== model)
    .sort((a, b) => place(a) - place(b) || byName(a.model, b.model)).slice(0, MOST_MODELS - 1);
}

function lineOf(series, metric, style) {
  const [y, lower, upper] = ["metrics", "lower", "upper"].map((part) => series[part][metric]);
  return { x: series.time, n: series.n, y: y ?? series.time.map(() => null), lower, upper, dots: series.dots, ...style };
}

function readout(line, at, spell = number) {
  const ends = line.lower?.[at] == null ? "" : ` (${between([line.lower[at], line.upper[at]])})`;
  return legendKey(keyStyle(line), nameOf(line.label), ` ${spell(line.y[at])}${ends}`, line.n?.[at] != null && `, n ${count(line.n[at])}`);
}

/** The first line is of `series`, which may bring its own axis and way to tell a time. */
function timeChart({ snapshot }, label, series, lines, more = {}) {
  if (!lines.some((line) => line.y.some((value) => value != null))) {
    return empty(series ? more.unknown ?? "Undefined throughout this time." : "No history yet.");
  }
  const tip = (time) => {
    const then = lines[0].x[nearest(lines[0].x, time)];
    const values = lines.filter(({ x }) => x[0] <= then + 1 && then - 1 <= x.at(-1))
      .map((line) => readout(line, nearest(line.x, then), line.spell));
    return [series?.tell?.(then) ?? moment(then, snapshot), ...values, ...(more.notes?.(then) ?? [])];
  };
  return chart(label, { lines, x: series?.axis ?? { time: true, zone: zoneOf(snapshot) }, y: {}, height: 220, tip, ...more });
}

function trendCard(view) {
  const { world, snapshot, name, metric, segment } = view;
  if (segment || !world.live) return null;
  const own = historyOf(world, snapshot, name);
  const lines = [snapshot, ...rivalsOf(world, snapshot)].flatMap((model, at) => {
    const series = historyOf(world, model, name);
    return series ? lineOf(series, metric.name, { label: model.model, colour: `series-${at}`, width: at ? 1.25 : 2 }) : [];
  }).filter((line, at) => !at || line.y.some((value) => value != null));
  const limits = limitsOf(view, (rule) => rule.window === name && !rule.estimate);
  const marks = alertMarks(view, own?.time ?? []);
  const idle = idleFor(snapshot.time, snapshot.last_prediction, snapshot.last_label);
  if (idle) marks.spans.push([snapshot.time - idle, Infinity, "muted"]);
  const notes = [
    `${metric.text}, for ${windowMeaning(name)} at each time, in ${zoneOf(snapshot)}.`,
    lines[0]?.lower && "Bands are 95% intervals.",
    view.siblings.length > MOST_MODELS && `${MOST_MODELS} of ${view.siblings.length} models are drawn.`,
  ];
  const keys = [marks.keys, limits.length > 0 && legendKey("bad limit", "alert limit"), idle > 0 && legendKey("muted area", "no events")];
  return card("trend", `${metric.name} over time`,
    { note: notes.filter(Boolean).join(" "), tools: [metricMenu(view), rangeSwitcher(view)], size: "full" },
    timeChart(view, `${metric.name} over time`, own, lines, { ...marks, limits, keys, height: 260 }));
}

function regressionCards(view) {
  const { world, snapshot, name, segment } = view;
  const series = seriesOf(world, snapshot, name, segment);
  const lines = (...metrics) => !series ? []
    : metrics.map((label, at) => lineOf(series, label, { label, colour: `series-${at}` }));
  const windows = world.windows[snapshot.stream].map((each) => [each, view.windows[each]]);
  const byWindow = (metric, title, note, mark) => {
    const draw = whiskers(windows.map(([, each]) => [each.metrics[metric], each.intervals[metric]]), mark);
    return card(`${metric}-by-window`, title, { note, size: "half" },
      table(title, ["Window", ">Rows", `>${metric}`, "95% interval"], windows.map(([label, each]) =>
        h("tr", rowHead(label), countCell(each.n), metricCell(each, metric),
          h("td.wide", draw(each.metrics[metric], each.intervals[metric])))), [metric, "95% interval"]));
  };
  return [
    (series || world.live) && [
      card("sizes", "Size of the errors", { note: "rmse pulling away from mae means that a few errors are large.", size: "half" },
        timeChart(view, "mae and rmse over time", series, lines("mae", "rmse"))),
      card("lean", "Direction of the errors", { note: "A band clear of zero means predictions run too high or too low.", size: "half" },
        timeChart(view, "bias over time", series, lines("bias"), { limits: [0], limitColour: "muted" })),
    ],
    windows.length > 1 && [
      byWindow("mae", "Error by window", "A short window apart from a long one shows a recent change."),
      byWindow("bias", "Bias by window", "The upright line is zero.", 0),
    ],
  ];
}
