// The small pieces that every view is made of.
"use strict";

function card(key, title, { note, tools, size = "" }, ...content) {
  return h(`section.card.${size}`, { "data-key": key, "aria-label": title },
    h("header", h("div", h("h2", title), note && h("p.note", note)), tools && h("div.tools", tools)),
    content);
}

/** A head that is text starts with ">" for a column of numbers. If `onPhone` is given, it names
 * the only columns but the first that a narrow screen shows. */
function table(label, heads, rows, onPhone) {
  const head = (each) => typeof each !== "string" ? each
    : h(each.startsWith(">") ? "th.number" : "th", { scope: "col" }, each.replace(/^>/, ""));
  const cells = heads.filter(Boolean).map(head);
  const node = h("table", h("thead", h("tr", cells)), h("tbody", rows));
  cells.forEach((cell, at) => {
    if (!at || !onPhone || onPhone.includes(cell.textContent)) return;
    for (const row of node.rows) row.cells[at].classList.add("spare");
  });
  return h("div.scroll", { tabindex: 0, role: "group", "aria-label": label }, node);
}

const rowHead = (...content) => h("th", { scope: "row" }, content);
const nameOf = (text) => h("bdi", String(text));
const badge = (tone, text) => h(`span.badge.${tone}`, text);
const empty = (text) => h("p.empty", text);
const notice = (tone, ...content) => h(`p.notice.${tone}`, content);
const countCell = (value) => h("td.number", count(value));

function metricCell(figures, name, withInterval = false) {
  const interval = between(figures.intervals?.[name]);
  return h("td.number", { "data-metric": name, title: interval && `95%: ${interval}` },
    h("span.value", reading(figures.metrics, name)), withInterval && h("small", interval));
}

/** A row of links, each of which gives one field of the selection another value. */
function switcher(label, field, values, current) {
  return h("nav.switch", { "aria-label": label, "data-key": field }, values.map((value) =>
    h("a", { href: linkTo({ [field]: value }), "aria-current": value === current && "true" }, value)));
}

function menu(label, field, values, current) {
  return h("label.menu", { "data-key": field }, label, h("select", { name: field, value: current },
    values.map((value) => h("option", { value }, value))));
}

/** Draws values with their intervals on one scale, so that those which overlap can be seen to. */
function whiskers(entries, mark) {
  const known = [mark, ...entries.flatMap(([value, interval]) => [value, ...(interval ?? [])])]
    .filter((value) => value != null);
  const low = known.reduce((a, b) => Math.min(a, b), Infinity);
  const high = known.reduce((a, b) => Math.max(a, b), -Infinity);
  const at = (value) => `${high > low ? (100 * (value - low)) / (high - low) : 50}%`;
  return (value, interval) => h("span.whisker", { "aria-hidden": "true" },
    mark != null && h("span.mark", { vars: { at: at(mark) } }),
    interval && h("span.range", { vars: { at: at(interval[0]), to: at(interval[1]) } }),
    value != null && h("span.dot", { vars: { at: at(value) } }));
}

function sparkline(series, name) {
  const [values, times] = [series?.metrics[name] ?? [], series?.time ?? []];
  const known = values.filter((value) => value != null);
  const [low, high] = [Math.min, Math.max].map((end) => known.reduce((a, b) => end(a, b), known[0]));
  // At least a tenth of the values' size, so that noise does not look like news.
  const span = Math.max(high - low, 0.1 * Math.abs(high), 0.1 * Math.abs(low)) || 1;
  const path = known.length < 2 ? [] : values.map((value, at) => {
    if (value == null) return "";
    const x = (100 * (times[at] - times[0])) / (times.at(-1) - times[0] || 1);
    const y = 12 - (22 * (value - (low + high) / 2)) / span;
    return `${values[at - 1] == null ? "M" : "L"}${x.toFixed(1)} ${y.toFixed(1)}`;
  });
  return h("svg.spark", { viewBox: "0 0 100 24", preserveAspectRatio: "none", "aria-hidden": "true" },
    h("path", { d: path.join("") }));
}

const headlines = (world, task) => world.vocabulary.metrics[task].filter((each) => each.headline);
const firing = (model) => model.alerts.filter((alert) => alert.state === "firing");

function windowName(world, model, wanted) {
  const names = world.windows[model.stream];
  return names.includes(wanted) ? wanted : names[0];
}

/** The metric to show until another is chosen: the AUC if there are scores, else the first. */
function leadMetric(world, model) {
  const scored = Object.values(model.windows).some((window) => window.metrics.auc != null);
  return scored ? "auc" : headlines(world, model.task)[0].name;
}

function health(model, name) {
  const alerts = firing(model).length;
  const findings = model.findings.length + model.windows[name].findings.length;
  if (alerts) return badge("bad", `${count(alerts)} firing`);
  if (!model.windows[name].n) return badge("quiet", "No rows");
  return findings ? badge("warn", plural(findings, "finding")) : badge("good", "OK");
}

function ruleText({ rule, segment }) {
  if (rule.silent) return `no ${rule.silent} for ${elapsed(rule.for)}`;
  const limits = ["below", "above"].filter((side) => rule[side] != null);
  const where = Object.entries(segment ?? {}).map(([tag, value]) => `, ${tag} = ${value}`);
  const limit = limits.map((side) => `${side} ${rule[side]}`).join(" or ");
  return `${rule.metric} ${limit} in window ${rule.window}${where}`;
}

const alertValue = ({ rule, value }) => (rule.silent ? elapsed(value) : number(value));

const MOST_NOTICES = 5;

function firingNotices(alerts, now, named = false) {
  const notices = alerts.slice(0, MOST_NOTICES).map((alert) => {
    const { stream, model, rule } = alert;
    const href = addressOf({ stream, model, window: rule.window, metric: rule.metric });
    const cause = rule.silent
      ? `no ${rule.silent} have come for ${alertValue(alert)}, and the limit is ${elapsed(rule.for)}.`
      : `${ruleText(alert)}. It fired ${elapsed(now - alert.since)} ago, and the value is now ${alertValue(alert)}.`;
    return notice("bad", h("a", { href }, nameOf(alert.name)), " is firing",
      named && [" on ", nameOf(stream), " / ", nameOf(model)], `: ${cause}`);
  });
  const more = alerts.length - notices.length;
  return [notices, more > 0 && notice("bad", `${count(more)} more are firing.`)];
}
