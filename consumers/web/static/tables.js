// The views that are tables: segments, the comparison, alerts, labels, refusals and every metric.
"use strict";

const MOST_ROWS = 200;

/** The order of a table, which the selection has as "column", or "-column" for the reverse.
 * A column's own order is worst first, and what is undefined always comes last. */
function sorting(pick, field, keys, usual, highestFirst) {
  const asked = pick[field]?.replace(/^-/, "");
  const [key, reversed] = keys.includes(asked) ? [asked, pick[field] !== asked] : [usual, false];
  const sign = highestFirst(key) !== reversed ? -1 : 1;
  const compare = (a, b) => a == null || b == null ? (a == null) - (b == null)
    : sign * (typeof a === "string" ? byName(a, b) : a - b);
  return {
    key,
    sort: (rows, valueOf) => [...rows].sort((a, b) => compare(valueOf(a, key), valueOf(b, key))),
    head: (column, isNumber = true) => h(isNumber ? "th.number" : "th",
      { scope: "col", "aria-sort": column === key && (sign < 0 ? "descending" : "ascending") },
      h("a", { href: linkTo({ [field]: column === key && !reversed ? `-${column}` : column }) }, column)),
  };
}

function segmentsCard({ world, pick, snapshot, name, window, metric, catalogue }) {
  const tags = Object.keys(snapshot.segments);
  if (!tags.length) return null;
  const tag = tags.includes(pick.tag) ? pick.tag : null;
  const segments = (tag ? [tag] : tags).flatMap((each) =>
    Object.entries(snapshot.segments[each]).map(([value, windows]) => ({ tag: each, value, ...windows[name] })));
  const columns = [...new Set([...headlines(world, snapshot.task), metric].map((each) => each.name))];
  const better = (key) => catalogue.find((each) => each.name === key)?.better;
  const order = sorting(pick, "sort", ["segment", "rows", ...columns], metric.name,
    (key) => key !== "segment" && better(key) !== "higher");
  const valueOf = (each, key) => {
    if (key === "segment" || key === "rows") return key === "rows" ? each.n : `${each.tag} ${each.value}`;
    // With no better direction, as for a bias, the worst is the largest.
    return better(key) || each.metrics[key] == null ? each.metrics[key] : Math.abs(each.metrics[key]);
  };
  const shown = order.sort(segments, valueOf).slice(0, MOST_ROWS);
  const drawn = columns.includes(order.key) ? order.key : metric.name;
  // A small segment's last rows reach further back than the model's, so the two do not compare.
  const ownRows = /^\d+$/.test(name);
  const draw = whiskers(shown.map((each) => [each.metrics[drawn], each.intervals[drawn]]), ownRows ? null : window.metrics[drawn]);
  const alarmed = new Set(firing(snapshot).map((alert) => JSON.stringify(Object.entries(alert.segment ?? {})[0])));
  const row = (each) => h("tr",
    rowHead(h("span.muted", nameOf(each.tag), " = "), nameOf(each.value),
      alarmed.has(JSON.stringify([each.tag, each.value])) && badge("bad", "firing"),
      each.findings.length > 0 && h("span.badge.warn", { title: each.findings.map((one) => one.text).join("\n") },
        each.findings[0].code.replaceAll("_", " "))),
    countCell(each.n), columns.map((column) => metricCell(each, column)),
    h("td.wide", draw(each.metrics[drawn], each.intervals[drawn])));
  const note = [
    "Bars are 95% intervals.",
    ownRows ? `Each segment has its own last ${name} rows.` : "The upright line is the whole window.",
    segments.length > shown.length ? `The first ${MOST_ROWS} of ${count(segments.length)} are shown.` : "",
  ].join(" ");
  const tools = tags.length > 1 && h("label.menu", "Tag", h("select", { name: "tag", value: tag ?? "" },
    h("option", { value: "" }, "every tag"), tags.map((value) => h("option", { value }, value))));
  const heads = [order.head("segment", false), ...["rows", ...columns].map((key) => order.head(key)), `${drawn}, with its interval`];
  return card("segments", "Segments", { note, tools, size: "full" },
    shown.length ? table("Segments", heads, shown.map(row), ["rows", drawn]) : empty("No row has carried these tags yet."));
}

const VERDICTS = { better: "good", worse: "bad", mixed: "warn", undecided: "quiet" };
const verdictBadge = ({ verdict }) => badge(VERDICTS[verdict], verdict);

function comparisonCard({ world, snapshot, siblings }) {
  const { comparison } = snapshot;
  const difference = ({ difference: value, interval }, draw) =>
    [h("td.number", h("span.value", number(value)), h("small", between(interval))), h("td.wide", draw(value, interval))];
  const challengers = comparison ? [snapshot] : siblings.filter((each) => each.comparison?.champion === snapshot.model);
  if (!challengers.length) return null;
  const draw = whiskers(challengers.map((each) => [each.comparison.difference, each.comparison.interval]), 0);
  const rows = challengers.map((each) => h("tr",
    rowHead(h("a", { href: linkTo({ model: each.model }) }, nameOf(each.model)), verdictBadge(each.comparison), h("small", each.comparison.reason)),
    h("td", each.comparison.loss), countCell(each.comparison.n), difference(each.comparison, draw)));
  const names = headlines(world, snapshot.task).map((each) => each.name);
  const side = (model, metrics) => h("tr", rowHead(nameOf(model)), names.map((name) => metricCell({ metrics }, name)));
  const title = comparison ? `Against the champion, ${comparison.champion}` : "Challengers";
  const note = "On settled rows that both predicted. A difference in loss under zero favours the challenger.";
  return card("comparison", title, { note, size: "full" },
    table("Verdict", ["Challenger", "Loss", ">Rows", ">Difference", "95% interval, against zero"], rows, ["Difference"]),
    comparison && table("Metrics on the same rows", ["On these rows", ...names.map((name) => `>${name}`)],
      [side(snapshot.model, comparison.metrics), side(comparison.champion, comparison.champion_metrics)]));
}

const STATES = { firing: "bad", no_data: "quiet", ok: "good" };
const MOST_CHANGES = 8;

function alertsCard({ world, snapshot }) {
  if (!snapshot.alerts.length) return null;
  const state = (alert) => h("td", badge(STATES[alert.state], alert.state.replace("_", " ")));
  const row = (alert, time) => h("tr", state(alert), rowHead(nameOf(alert.name), h("small", ruleText(alert))),
    h("td.number", alertValue(alert), h("small", between(alert.interval))), h("td.number", time));
  const rank = (alert) => Object.keys(STATES).indexOf(alert.state);
  const alerts = [...snapshot.alerts].sort((a, b) => rank(a) - rank(b)).slice(0, MOST_ROWS);
  const changes = firedAndResolved(world, snapshot);
  return [
    card("alerts", "Alerts", { size: "half" }, table("Alerts", ["State", "Alert", ">Value", ">For"],
      alerts.map((alert) => row(alert, alert.since == null ? "" : elapsed(snapshot.time - alert.since))))),
    card("changes", "Fired and resolved", { size: "half" }, !changes.length ? empty("None in the chart's time range.")
      : table("Changes of alerts", ["Became", "Alert", ">Value", ">When"],
        changes.slice(-MOST_CHANGES).reverse().map((change) => row(change, moment(world, change.time))), ["Alert", "When"])),
  ];
}

const coverage = ({ n, pending, expired = 0 }) => (pending == null ? "" : percent(n, n + pending + expired));

function labelsCard({ world, snapshot }) {
  const windows = world.windows[snapshot.stream].map((name) => [name, snapshot.windows[name]]);
  const rows = windows.filter(([, each]) => each.pending != null).map(([name, each]) =>
    h("tr", rowHead(name), [each.n, each.pending, each.expired ?? 0].map(countCell), h("td.number", coverage(each))));
  const counters = Object.entries(world.vocabulary.counters).filter(([name]) => snapshot.counters[name]).map(([name, text]) =>
    h("tr", { "data-counter": name }, rowHead(name, h("small", text)), countCell(snapshot.counters[name])));
  const delays = Object.entries(snapshot.label_delay ?? {}).slice(0, 10).map(([label, each]) =>
    h("tr", rowHead(nameOf(label)), Object.values(each).map((seconds) => h("td.number", elapsed(seconds)))));
  const overdue = snapshot.settle_after ? ` A label is overdue after ${elapsed(snapshot.settle_after)}.` : "";
  return card("labels", "Label coverage", { note: `The share of predictions that have been scored.${overdue}`, size: "half" },
    rows.length > 0 && table("Label coverage", ["Window", ">Scored", ">Waiting", ">Expired", ">Coverage"], rows),
    delays.length > 0 && table("Label delays", ["Labels of", ">Half within", ">90% within", ">99% within"], delays),
    counters.length > 0 && table("Counters", ["The whole stream", ">Count"], counters));
}

function metricsCard({ world, snapshot, catalogue }) {
  const names = world.windows[snapshot.stream];
  const rows = catalogue.map((metric) => h("tr",
    rowHead(h("a", { href: linkTo({ metric: metric.name }), title: metric.text }, metric.name)),
    names.map((name) => metricCell(snapshot.windows[name], metric.name))));
  return card("metrics", "Every metric", { note: `${UNDEFINED} is undefined. Point at a value for its interval.`, size: "half" },
    table("Every metric", ["Metric", ...names.map((name) => `>${name}`)],
      [h("tr", rowHead("rows"), names.map((name) => countCell(snapshot.windows[name].n))), rows]));
}

function refusalsCard(world) {
  const { received, rejected, reasons = {}, latest = [] } = world.status;
  if (!rejected) return null;
  const note = `${count(rejected)}${received ? ` of ${count(received)}` : ""} events, in all streams, were not counted.`;
  const counts = Object.entries(reasons).sort((a, b) => b[1] - a[1]).map(([reason, n]) => badge("warn", `${reason} ${count(n)}`));
  const causes = [...latest].reverse().filter((each, at, all) => all.findIndex(({ text }) => text === each.text) === at);
  const rows = causes.map(({ time, reason, text }) =>
    h("tr", rowHead(reason), h("td.words", nameOf(text)), world.live && h("td.number.muted", moment(world, time))));
  return card("refusals", "Refused events", { note, size: "full" }, h("p.tools", counts),
    rows.length > 0 && table("Latest causes", ["Reason", "Latest causes", world.live && ">When"], rows, ["Latest causes"]));
}
