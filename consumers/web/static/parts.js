// The small pieces that every view is made of.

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
    for (const row of node.rows) row.cells[at]?.classList.add("spare");
  });
  return h("div.scroll", { tabindex: 0, role: "group", "aria-label": label }, node);
}

const rowHead = (...content) => h("th", { scope: "row" }, content);
const nameOf = (text) => h("bdi", String(text));
/** A sentence from the engine, which marks settings with backticks. */
const prose = (text) => text.split(/`([\w.=-][\w.= -]*)`/).map((part, at) => (at % 2 ? h("code", part) : part));
const badge = (tone, text, title) => h(`span.badge.${tone}`, { title }, text);
const findingsBadge = (text, findings) => badge("warn", text, findings.map((each) => each.text.replaceAll("`", "")).join("\n"));
const empty = (text) => h("p.empty", text);
const notice = (tone, ...content) => h(`p.notice.${tone}`, content);
/** A metric's name, which a narrow screen may break after an underscore. */
const breakable = (name) => name.split(/(?<=_)/).flatMap((word, at) => (at ? [h("wbr"), word] : word));
const countCell = (value) => h("td.number", count(value));

function metricCell(figures, name, withInterval = false) {
  const interval = between(figures.intervals?.[name]);
  return h("td.number", { "data-metric": name, title: interval && `95%: ${interval}` },
    h("span.value", reading(figures.metrics, name)), withInterval && h("small", interval));
}

/** A row of links, each of which gives one field of the selection another value. */
function switcher(label, field, values, current, describe = () => null) {
  return h("nav.switch", { "aria-label": label, "data-key": field }, values.map((value) =>
    h("a", { href: linkTo({ [field]: value }), title: describe(value), "aria-current": value === current && "true" }, value)));
}

function windowMeaning(name) {
  const [span, settled] = name.split(":");
  if (name === "all") return "every row so far";
  if (settled) return `the latest ${span} whose labels have arrived`;
  return /^\d+$/.test(name) ? `the last ${plural(Number(name), "scored row")}` : `the predictions of the last ${span}`;
}

const windowSwitcher = (names, current) =>
  names.length > 1 && h("span.menu", "Window", switcher("Window", "window", names, current, windowMeaning));

/** For where names cannot wrap. A long one keeps both its ends, unless two would then read alike. */
function shortNames(names, most) {
  const cut = (letters, head) => [...letters.slice(0, head), "…", ...letters.slice(head + 1 - most)].join("");
  const short = names.map((name) => [...String(name)]).map((letters) => (letters.length > most ? cut(letters, most >> 2) : letters.join("")));
  return new Set(short).size === names.length ? short : names.map(String);
}

function menu(label, field, values, current) {
  const names = shortNames(values, 26);
  return h("label.menu", { "data-key": field }, label, h("select", { name: field, value: current },
    values.map((value, at) => h("option", { value, title: value }, names[at]))));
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

function windowName(world, model, wanted) {
  const names = world.windows[model.stream];
  return names.includes(wanted) ? wanted : names[0];
}

/** The metric to show until another is chosen: the AUC if there are scores, else the first. */
function leadMetric(world, model) {
  const scored = world.models.some(({ stream, windows }) =>
    stream === model.stream && Object.values(windows).some((window) => window.metrics.auc != null));
  return scored ? "auc" : headlines(world, model.task)[0].name;
}
