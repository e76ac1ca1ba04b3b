// What is known before the labels come: the predictions, their drift, and the estimate.

const OUTLOOK_SERIES = ["predictions", "drift", "drift_limit"];

/** An estimate is never spelled like a measured value. */
const estimated = (value) => (value == null ? UNDEFINED : `≈ ${value.toFixed(3)}`);
const estimatedEnds = (interval) => interval?.map((end) => end.toFixed(3)).join(" to ") ?? "";
const driftText = (value) => (value == null ? UNDEFINED : value.toFixed(4));
const hasDrifted = (drift) => drift?.value > drift?.limit;

const driftCell = (drift) => h("td.number", { title: drift && `Its limit is ${driftText(drift.limit)}` },
  hasDrifted(drift) ? badge("warn", driftText(drift.value)) : driftText(drift?.value));

function waitingNotice({ world, snapshot, windows }) {
  const [half, most] = ["p50", "p90"].map((quantile) => labelDelay(snapshot, quantile));
  const delays = Number.isFinite(half) ? ` Half of the stream's labels come within ${elapsed(half)}, and 90% within ${elapsed(most)}.`
    : world.live && " How long labels take will show once some have come.";
  const waiting = waitingIn(windows);
  return notice("quiet", h("b", `${plural(waiting, "prediction")} ${waiting === 1 ? "is" : "are"} waiting for labels,`), " and none has been scored.", delays);
}

function distributionTable({ bins, shares, usual }, task) {
  const edges = task === "multiclass" ? [] : bins.filter((bin) => bin != null);
  const digits = [3, 4, 5, 6].find((n) => new Set(edges.map((bin) => bin.toPrecision(n))).size === edges.length) ?? 8;
  const edge = (value) => (Math.abs(value) >= 1000 ? number(value) : String(Number(value.toPrecision(digits))));
  const name = (least, at) => {
    if (task === "multiclass") return at === bins.length - 1 ? "the rest" : nameOf(least);
    const next = bins[at + 1];
    if (least == null) return "no score";
    return next == null ? `${edge(least)} or more` : at ? `${edge(least)} to ${edge(next)}` : `under ${edge(next)}`;
  };
  const most = Math.max(...shares, ...usual);
  const bar = (share, tone) => h(`span.meter.${tone}`, { vars: { share: share / most } });
  const rows = bins.map((bin, at) => (shares[at] > 0 || usual[at] > 0) && h("tr", rowHead(name(bin, at)),
    h("td.bars", bar(shares[at], "now"), bar(usual[at], "usual")),
    h("td.number", percent(shares[at], 1)), h("td.number.muted", percent(usual[at], 1))));
  const what = { binary: "Score", multiclass: "Decided", regression: "Prediction" }[task];
  return [table("Distribution", [what, " ", ">These", ">Usual"], rows),
    h("p.legend", legendKey("series-0", "these predictions"), legendKey("usual", "the usual ones"))];
}

function estimateTable({ estimate, metrics, pending }) {
  const row = ([name, value]) => h("tr", rowHead(name), h("td.number.estimate", estimated(value)),
    h("td.number.estimate", estimatedEnds(estimate.intervals[name])), h("td.number.muted", reading(metrics, name)));
  return estimate && pending > 0 && h("div", { "data-key": "estimate" }, h("h3", "Estimate for when all labels are in"),
    table("Estimate", ["Metric", ">Estimate", ">95% interval", ">Labels so far"], Object.entries(estimate.metrics).map(row), ["Estimate", "95% interval"]));
}

/** The latest predictions, and what to call them. A log has its chosen or its last period. */
function outlookOf({ world, pick, snapshot, segment, windows, name }) {
  const periods = world.live ? [] : periodsOf(world, snapshot, segment).filter((each) => each.predictions);
  const period = chosenPeriod(periods, pick) ?? periods.at(-1);
  if (period) return [period, periodName(world, snapshot, period)];
  const outlook = outlookName(world, snapshot, name);
  return [windows[outlook], `The window ${outlook}`];
}

function predictionsCard(view) {
  const { world, snapshot, segment, name } = view;
  const [outlook, title] = outlookOf(view);
  if (!outlook?.predictions) return null;
  const { predictions, drift, distribution, findings = [] } = outlook;
  const figure = (label, value, more, tone = "") =>
    h(`div.figure.${tone}`, { "data-key": label }, h("span.label", label), h("span.value", value), h("small", more));
  const figures = [
    figure("predictions", count(predictions.n), outlook.pending > 0 && `${count(outlook.pending)} waiting`),
    ["mean_score", "positive_rate", "mean_prediction"].map((each) => each in predictions && figure(each, number(predictions[each]))),
    figure("drift", driftText(drift?.value), drift ? `${hasDrifted(drift) ? "over" : "within"} its limit of ${driftText(drift.limit)}` : "not known yet",
      hasDrifted(drift) ? "warn" : ""),
  ];
  const series = seriesOf(world, snapshot, outlookName(world, snapshot, name), segment);
  const over = (label, lines, unknown) => {
    const drawn = series ? lines.map(([metric, style]) => lineOf(series, metric, { n: null, colour: "series-0", ...style })) : [];
    const most = drawn.flatMap((line) => line.y).reduce((a, b) => Math.max(a, b), 0);
    return h("div", h("h3", label), timeChart(view, label, series, drawn, { height: 150, unknown, y: { range: [0, 1.08 * most || 1] } }));
  };
  const byPeriod = series?.axis ? ` by ${periodWord(world)}` : " over time";
  const charts = (series || world.live) && [
    over(`Drift${byPeriod}`, [["drift", { label: "drift", spell: driftText }],
      ["drift_limit", { label: "its limit", colour: "bad", dash: "dashed", width: 1, dots: false, spell: driftText }]], "Not known yet."),
    over(`Predictions${series?.axis ? byPeriod : " in the window"}`, [["predictions", { label: "predictions", spell: count, unlisted: true }]]),
  ];
  const tables = [distribution && h("div", h("h3", "Beside the usual ones"), distributionTable(distribution, snapshot.task)), estimateTable(outlook)].filter(Boolean);
  const columns = tables.length === 1 && charts ? [tables, charts] : [...tables, ...(charts || [])];
  return card("predictions", "Predictions", { note: `${title}, with labels or without.`, tools: world.live && !segment && rangeSwitcher(view), size: "full" },
    h("div.figures", figures), findings.filter(({ code }) => OF_OUTLOOK.has(code)).map(({ text }) => h("p.note", prose(text))),
    columns.length > 0 && h("div.pair.top", columns.map((each) => h("div.stack", each))));
}
