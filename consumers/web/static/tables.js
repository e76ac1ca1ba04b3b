// The views that are tables: labels, refusals and every metric.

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

function labelsCard({ world, snapshot, windows: all }) {
  const windows = world.windows[snapshot.stream].map((name) => [name, all[name]]);
  const rows = windows.filter(([, each]) => each.pending != null).map(([name, each]) =>
    h("tr", rowHead(name), [each.n, each.pending, each.expired ?? 0].map(countCell), h("td.number", labelled(each))));
  const counters = Object.entries(world.vocabulary.counters).filter(([name]) => snapshot.counters[name]).map(([name, text]) =>
    h("tr", { "data-counter": name }, rowHead(name, h("small", text)), countCell(snapshot.counters[name])));
  const delays = Object.entries(snapshot.label_delay ?? {}).slice(0, 10).map(([label, each]) =>
    h("tr", rowHead(nameOf(label)), Object.values(each).map((seconds) => h("td.number", elapsed(seconds)))));
  const overdue = snapshot.settle_after ? ` A label is overdue after ${elapsed(snapshot.settle_after)}.` : "";
  return card("labels", "Label coverage", { note: `The share of predictions that have been scored.${overdue}`, size: isUnlabelled(all) ? "full" : "half" },
    rows.length > 0 && table("Label coverage", ["Window", ">Scored", ">Waiting", ">Expired", ">Coverage"], rows, ["Scored", "Waiting", "Coverage"]),
    delays.length > 0 && table("Label delays", [snapshot.task === "regression" ? "Labels come" : "Labels of class", ">Half in", ">90% in", ">99% in"], delays),
    counters.length > 0 && table("Counters", ["The whole stream", ">Count"], counters));
}

function metricsCard({ world, snapshot, windows, catalogue }) {
  const names = world.windows[snapshot.stream];
  const rows = catalogue.map((metric) => h("tr",
    rowHead(h("a", chartLink(metric), breakable(metric.name))),
    names.map((name) => metricCell(windows[name], metric.name))));
  return card("metrics", "Every metric", { note: `${UNDEFINED} is undefined. Point at a value for its interval.`, size: "half" },
    table("Every metric", ["Metric", ...names.map((name) => `>${name}`)],
      [h("tr", rowHead("rows"), names.map((name) => countCell(windows[name].n))), rows]));
}

function refusalsCard(world) {
  const { received, rejected, reasons = {}, latest = [] } = world.status;
  if (!rejected) return null;
  const note = `${count(rejected)}${received ? ` of ${count(received)}` : ""} ${world.live ? "events, in all streams," : "rows"} were not counted.`;
  const counts = Object.entries(reasons).sort((a, b) => b[1] - a[1]).map(([reason, n]) => badge("warn", `${reason} ${count(n)}`));
  const causes = [...latest].reverse().filter((each, at, all) => all.findIndex(({ text }) => text === each.text) === at);
  const rows = causes.map(({ time, reason, text }) =>
    h("tr", rowHead(reason), h("td.words", h("bdi", prose(text))), world.live && h("td.number.muted", moment(time, READER))));
  return card("refusals", "Refused events", { note, size: "full" }, h("p.tools", counts),
    rows.length > 0 && table("Latest causes", ["Reason", "Latest causes", world.live && ">When"], rows, ["Latest causes"]));
}
