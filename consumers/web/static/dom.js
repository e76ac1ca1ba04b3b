// Builds and updates elements, and spells values. Data only ever becomes text nodes and attributes.

const SVG_TAGS = new Set(["svg", "path", "rect"]);
const PROPERTIES = ["value", "spec", "vars"];

/** An element, as in h("td.number", {title}, "0.5"). `vars` are its CSS custom properties. */
function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) node.setAttribute("class", classes.filter(Boolean).join(" "));
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const child of content.flat(Infinity)) if (child != null && child !== false) node.append(child);
  node.given = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (PROPERTIES.includes(name)) node.given[name] = value;
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  give(node, node.given);
  return node;
}

function give(node, { value, spec, vars = {} }) {
  if (value !== undefined && !node.isBeingTyped && node.value !== String(value)) node.value = value;
  if (spec !== undefined) node.spec = spec;
  for (const [name, each] of Object.entries(vars)) node.style.setProperty(`--${name}`, each);
}

/** Makes a node's children like these, changing only what differs: focus, scrolling, a selection
 * of text and an open menu all outlive an update. */
function patchChildren(parent, children) {
  const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;
  const wanted = new Set(children.map(keyOf));
  for (const old of [...parent.childNodes]) if (!wanted.has(keyOf(old))) old.remove();
  let old = parent.firstChild;
  for (const child of children) {
    if (old && keyOf(old) === keyOf(child)) {
      patch(old, child);
      old = old.nextSibling;
    } else parent.insertBefore(child, old);
  }
  while (old) {
    const next = old.nextSibling;
    old.remove();
    old = next;
  }
}

function patch(old, node) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== node.data) old.data = node.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "style" && !node.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (name !== "style" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  if (!node.given.spec) patchChildren(old, [...node.childNodes]);
  give(old, node.given);
}

// The selection lives after the # of the address, where it works for a file too.
const selection = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const addressOf = (pick) =>
  `#${new URLSearchParams(Object.entries(pick).filter(([, value]) => value != null))}`;
const linkTo = (changes) => addressOf({ ...selection(), ...changes });

const UNDEFINED = "–";
const byName = new Intl.Collator("en", { numeric: true }).compare;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const plural = (n, word) => `${count(n)} ${word}${n === 1 ? "" : "s"}`;

function number(value) {
  if (value == null) return UNDEFINED;
  const size = Math.abs(value);
  if (size >= 1e12 || (size > 0 && size < 0.001)) return value.toExponential(2);
  return size >= 1000 ? count(Math.round(value)) : value.toFixed(size >= 10 ? 2 : 4);
}

/** A count, or a sum of weights, which may have a fraction. */
function count(value) {
  return Number.isSafeInteger(value) ? value.toLocaleString("en") : number(value);
}

/** A share that is not quite none or all never reads as if it were. */
function percent(part, whole) {
  if (!whole) return UNDEFINED;
  const share = (100 * part) / whole;
  if (share > 0 && share < 0.1) return "<0.1%";
  return share > 99.9 && share < 100 ? ">99.9%" : `${share.toFixed(1)}%`;
}

/** One metric. It never appears without its bound where that reaches its second decimal. */
function reading(metrics, name) {
  const [value, error] = [metrics[name], metrics[`${name.replace(/_(macro|weighted)$/, "")}_error`]];
  if (value != null && error >= 0.005) {
    return `${value.toFixed(2)} ± ${(Math.ceil(error * 100) / 100).toFixed(2)}`;
  }
  return /^[tf][pn]$/.test(name) ? count(value) : number(value);
}

const between = (interval) => (interval ? `${number(interval[0])} to ${number(interval[1])}` : "");

function elapsed(seconds) {
  for (const [unit, length] of [["d", 86400], ["h", 3600], ["min", 60]]) {
    if (seconds >= 2 * length) return `${Math.floor(seconds / length)} ${unit}`;
  }
  return `${Math.max(0, seconds < 1 ? Number(seconds.toFixed(2)) : Math.round(seconds))} s`;
}

const ago = (seconds) => (seconds < 2 ? "just now" : `${elapsed(seconds)} ago`);

const READER = { timezone: Intl.DateTimeFormat().resolvedOptions().timeZone };
const zones = new Map();

/** A model's times are told in its stream's zone, or in UTC if the browser does not know that. */
function formatsOf({ timezone = "UTC" }) {
  if (!zones.has(timezone)) {
    try {
      const format = (language, options) => new Intl.DateTimeFormat(language, { timeZone: timezone, ...options }).format;
      const day = format("en-GB", { weekday: "short", day: "numeric", month: "short", year: "numeric" });
      zones.set(timezone, { name: timezone, day, clock: format("sv", { dateStyle: "short", timeStyle: "medium" }) });
    } catch {
      zones.set(timezone, formatsOf({}));
    }
  }
  return zones.get(timezone);
}

const zoneOf = (model) => formatsOf(model).name;
const dayName = (seconds, model) => formatsOf(model).day(1000 * seconds).replace(",", "");
const clockTime = (seconds, model) => formatsOf(model).clock(1000 * seconds);
const moment = (seconds, model) => `${clockTime(seconds, model)} ${zoneOf(model)}`;
