// The threshold slider, and the curves that follow it. Every metric here was computed in Python.

const SLIDER_METRICS = ["precision", "recall", "f1", "fpr", "accuracy", "mcc"];
const DISTRIBUTION_BARS = 24;

/** The thresholds that the slider stops at, rising, each with its exact metrics. Any threshold
 * over `below` and up to `top` has the same. */
function stopsOf({ curve }) {
  return curve.short.map((threshold, at) => ({
    threshold, below: curve.below[at] ?? -Infinity, top: at ? curve.thresholds[at] : Infinity,
    metrics: Object.fromEntries(Object.entries(curve.metrics).map(([name, values]) => [name, values[at]])),
  })).reverse();
}

function stopFor(stops, wanted) {
  const at = stops.findIndex(({ below, top }) => below < wanted && wanted <= top);
  return at < 0 ? nearest(stops.map((stop) => stop.threshold), wanted) : at;
}

function scoreCards(view) {
  const { window, pick, snapshot } = view;
  const choices = window.per_class ?? [window];
  const named = window.per_class?.find((each) => String(each.class) === pick.class);
  const scored = named ?? choices.find((each) => each.curve?.metrics) ?? choices[0];
  const chooser = window.per_class?.length > 0 && menu("Class", "class", choices.map((each) => String(each.class)), String(scored.class));
  if (!scored?.curve?.metrics) {
    const text = !window.n ? "No scored rows in this window." : scored.curve === undefined ? "The service has not sent this class's curves yet."
      : "No scores are kept for these rows, so there are no curves.";
    return card("threshold", "Threshold and curves", { tools: chooser, size: window.per_class ? "full" : "most" }, empty(text));
  }
  const stops = stopsOf(scored);
  const best = scored.best_threshold && stops[stopFor(stops, scored.best_threshold.threshold)].threshold;
  const given = Number.parseFloat(pick.threshold);
  const wanted = Number.isFinite(given) ? given : snapshot.threshold ?? best ?? 0.5;
  const at = stopFor(stops, wanted);
  const classes = window.per_class ? ["the rest", scored.class] : window.confusion.classes;
  const figures = window.per_class ? scored : window.metrics;
  const curve = (key, title, note, across, up, more) => card(key, title, { note, size: "quarter" },
    curveChart(title, stops, stops[at], across, up, more));
  const precision = figures.average_precision == null ? "" : `average_precision ${number(figures.average_precision)}`;
  const jump = (label, threshold, title) => threshold != null &&
    h("a.button", { href: linkTo({ threshold }), title, "aria-current": threshold === wanted && "true" }, label);
  const tools = [chooser, jump(`Configured: ${snapshot.threshold}`, snapshot.threshold, "The model's own"), jump("Best", best, "The best Youden's J")];
  const unknown = window.per_class && pick.class != null && !named && notice("warn", "This window has no class ", nameOf(pick.class), ".");
  return [
    card("threshold", "Try a threshold", { note: "What the rows with scores would give. It changes no setting.", tools, size: chooser ? "full" : "most" },
      unknown, slider(stops, at, wanted), outcome(stops[at].metrics, classes, figures)),
    curve("roc", "ROC curve", `auc ${reading(figures, "auc")}`, "fpr", "recall", { diagonal: true }),
    curve("pr", "Precision and recall", precision || "The dot is the slider's threshold.", "recall", "precision"),
    calibrationCard(scored.calibration),
    distributionCard(stops, stops[at], classes),
  ];
}

/** The box keeps what was chosen, while the stops move with the window's rows. */
function slider(stops, at, wanted) {
  const { threshold, below, top } = stops[at];
  const isExact = below < wanted && wanted <= top;
  return [
    h("div.slider",
      h("input", {
        type: "range", name: "threshold", min: 0, max: stops.length - 1, step: 1, value: at,
        "data-values": stops.map((stop) => stop.threshold).join(" "), "aria-label": "Threshold", "aria-valuetext": threshold,
      }),
      h("label", h("code", "y_score ≥ "), h("input", { type: "number", name: "threshold", step: "any", value: wanted }))),
    h("p.note", "Counted at ", h("output", String(isExact ? wanted : threshold)), isExact ? "." : ", the nearest threshold whose counts are known."),
  ];
}

function outcome(metrics, classes, figures) {
  const rows = SLIDER_METRICS.map((name) =>
    h("tr", rowHead(name), metricCell({ metrics }, name), h("td.number.muted", name in figures ? number(figures[name]) : "")));
  return h("div.pair", matrix({ classes, counts: [[metrics.tn, metrics.fp], [metrics.fn, metrics.tp]] }),
    table("Metrics at this threshold", ["Metric", ">Would be", ">As decided"], rows));
}

function curveChart(title, stops, chosen, across, up, more) {
  const points = stops.filter(({ metrics }) => metrics[across] != null && metrics[up] != null).reverse();
  if (!points.length) return empty("This needs rows of both classes.");
  const [x, y] = [across, up].map((name) => points.map((point) => point.metrics[name]));
  const tip = (value) => {
    const { threshold, metrics } = points[nearest(x, value)];
    return [`threshold ${threshold}`, ...[across, up].map((name) => `${name} ${number(metrics[name])}`)];
  };
  return unitChart(title, { x, y }, across, up, { tip, point: [chosen.metrics[across], chosen.metrics[up]], ...more });
}

function unitChart(title, line, across, up, more) {
  const axis = (label) => ({ label, range: [-0.01, 1.01] });
  return chart(title, { lines: [{ ...line, colour: "series-0" }], x: axis(across), y: axis(up), height: 240, ...more });
}

function calibrationCard(calibration) {
  const frame = (note, content) => card("calibration", "Calibration", { note, size: "quarter" }, content);
  if (!calibration) return frame(null, empty("The scores are not probabilities."));
  const { prob_pred: x, prob_true: y, weights, ece, ece_error: error } = calibration;
  const tip = (value) => {
    const at = nearest(x, value);
    return [`mean score ${number(x[at])}`, `positive ${number(y[at])}`, `rows ${count(weights[at])}`];
  };
  return frame(`ece ${number(ece)}${error >= 0.005 ? ` ± ${number(error)}` : ""}`,
    unitChart("Calibration", { x, y, dots: true }, "mean score", "share positive", { diagonal: true, tip }));
}

/** Bars end only at thresholds whose counts are known, so they differ in width, and it is a bar's
 * area that is its share of the class. */
function distributionCard(stops, chosen, classes) {
  const frame = (content) => card("distribution", "Scores by class", { note: "Each class has the same area.", size: "quarter" }, content);
  const [first, last] = [stops[0], stops.at(-1)];
  if (stops.length < 3) return frame(empty(`Every score is ${number(first.threshold)}.`));
  const usual = (last.threshold - first.threshold) / DISTRIBUTION_BARS;
  const thresholds = stops.map((stop) => stop.threshold);
  const grid = Array.from({ length: DISTRIBUTION_BARS }, (_, at) => first.threshold + at * usual);
  const edges = [...new Set([...grid.map((value) => stops[nearest(thresholds, value)]), last])];
  // Scores bunched at 0 or 1 would make a bar too thin to see, so none is drawn under half as wide.
  const x = edges.map((edge) => edge.threshold);
  for (let at = 1; at < x.length - 1; at++) x[at] = Math.max(x[at], x[at - 1] + usual / 2);
  for (let at = x.length - 2; at > 0; at--) x[at] = Math.min(x[at], x[at + 1] - usual / 2);
  const bar = (at) => Math.max(0, Math.min(at, edges.length - 2));
  const within = (side, at) => edges[bar(at)].metrics[side] - edges[bar(at) + 1].metrics[side];
  const sides = ["fp", "tp"];
  const lines = sides.map((side, place) => ({
    x, label: classes[place], colour: `series-${place}`, steps: true, width: 1.5,
    y: x.map((_, at) => within(side, at) / (first.metrics[side] || 1) / (x[bar(at) + 1] - x[bar(at)])),
  }));
  const tip = (value) => {
    const at = bar(x.findLastIndex((edge) => edge <= value));
    return [between(edges.slice(at, at + 2).map((edge) => edge.threshold)), ...lines.map((line, place) =>
      legendKey(line.colour, nameOf(line.label), `: ${count(within(sides[place], at))}`))];
  };
  const y = { label: "density", range: [0, 1.05 * Math.max(...lines.flatMap((line) => line.y))] };
  const marks = [{ x: chosen.threshold, colour: "text" }];
  const spread = x[0] >= 0 && x.at(-1) < 1.001 && x.at(-1) - x[0] > 0.5;
  return frame(chart("Scores by class", { lines, x: { label: "y_score", range: spread ? [-0.01, 1.01] : null }, y, height: 216, marks, tip }));
}
