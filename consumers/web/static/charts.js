// A chart as an element, which keeps its uPlot from one update to the next.
//
// spec: {lines: [{label, x, y, colour, lower, upper, width, dash, steps, dots}],
//        x: {label, range, time, zone, leastDays}, y: {label, range}, height, diagonal, point: [x, y],
//        limits: [y], marks: [{x, colour}], spans: [[x, x, colour]], captions: [{x, text}],
//        tip: (x) => lines of text, choose: (x) => what a click does}

const DARK = matchMedia("(prefers-color-scheme: dark)");
const colourOf = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const FONT = "11px system-ui, sans-serif";
// For uPlot.join: a line's gap reaches to its own next points, past the times of other lines.
const NULL_EXPAND = 2;
const DASHES = { dashed: [6, 4], dotted: [2, 3] };
// The steps between ticks that uPlot knows, from a day up: a month is 30 days.
const DAY_STEPS = [1, 2, 3, 4, 5, 7, 10, 15, 30, 60, 90, 180, 365, 730, 1825, 3650, 36500].map((days) => days * 86400);

class Chart extends HTMLElement {
  #spec;
  #plot;
  #shape;
  #tip = h("div.tip");
  #resizes = new ResizeObserver(() => this.#draw());

  get spec() {
    return this.#spec;
  }

  set spec(spec) {
    this.#spec = spec;
    this.#draw();
  }

  connectedCallback() {
    this.#resizes.observe(this);
    this.#draw();
  }

  disconnectedCallback() {
    this.#resizes.disconnect();
    this.#plot?.destroy();
    this.#plot = this.#shape = undefined;
  }

  #draw() {
    if (!this.isConnected || !this.clientWidth) return;
    const { lines, x, y, height } = this.#spec;
    const data = lines.length === 1 ? [lines[0].x, lines[0].y]
      : uPlot.join(lines.map((line) => [line.x, line.y]), lines.map(() => [NULL_EXPAND, NULL_EXPAND]));
    const styles = lines.map((line) => [line.colour, line.width, line.dash, line.steps, this.#hasDots(line)]);
    const shape = JSON.stringify([styles, x.label, x.time, x.zone, x.leastDays, y.label, height, this.clientWidth, DARK.matches]);
    if (shape === this.#shape) return this.#plot.setData(data);
    this.#plot?.destroy();
    this.#shape = shape;
    this.#plot = new uPlot(this.#options(), data, this);
    this.#plot.over.append(this.#tip);
    this.#tip.hidden = true;
    this.#plot.over.addEventListener("click", ({ offsetX }) => this.#spec.choose && this.#spec.choose(this.#plot.posToVal(offsetX, "x")));
  }

  #hasDots = ({ dots, x }) => Boolean(dots) && 12 * x.length < this.clientWidth;

  #options() {
    const { lines, x, y, height } = this.#spec;
    const axis = ({ label }) => ({
      label, labelFont: FONT, labelSize: 16, font: FONT, stroke: colourOf("muted"), gap: 4,
      grid: { stroke: colourOf("grid"), width: 1 }, ticks: { show: false },
    });
    const values = (_, ticks) => ticks.map(tickText);
    const widest = (_, texts) => 14 + 6.5 * Math.max(3, ...(texts ?? []).map((text) => text.length));
    return {
      width: this.clientWidth,
      height,
      padding: [10, x.time ? 26 : 14, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false, click: () => {} }, points: { show: false } },
      ...(x.zone && { tzDate: (time) => uPlot.tzDate(new Date(1000 * time), x.zone.replace(/^UTC$/, "Etc/UTC")) }),
      scales: {
        x: { time: Boolean(x.time), range: (_, low, high) => this.#spec.x.range ?? widened(low, high, 0) },
        y: { range: () => this.#spec.y.range ?? heightOf(this.#spec) },
      },
      axes: [
        { ...axis(x), ...(x.time ? { values: TIME_TICKS, space: 70, size: 36, ...(x.leastDays > 0 && { incrs: DAY_STEPS.filter((step) => step >= 86400 * x.leastDays) }) } : { values, space: 56, size: 24 }) },
        { ...axis(y), values, size: widest, space: 34 },
      ],
      series: [{}, ...lines.map((line) => ({ ...line, dots: this.#hasDots(line) })).map(({ colour, width = 2, dash, steps, dots }) => ({
        stroke: colourOf(colour), width, dash: DASHES[dash]?.map((length) => length * devicePixelRatio),
        points: { show: dots, size: dash ? 7 : 6, width: 1.5, fill: colourOf(dash ? "card" : colour), filter: dots ? null : lonePoints },
        ...(steps && { paths: uPlot.paths.stepped({ align: 1 }), fill: `${colourOf(colour)}38` }),
      }))],
      hooks: {
        drawAxes: [(plot) => paint(plot, this.#spec, behind)],
        draw: [(plot) => paint(plot, this.#spec, inFront)],
        setCursor: [(plot) => this.#showTip(plot)],
      },
    };
  }

  #showTip(plot) {
    const { left } = plot.cursor;
    this.#tip.hidden = !(left >= 0);
    if (this.#tip.hidden) return;
    const lines = this.#spec.tip(plot.posToVal(left, "x"));
    this.#tip.replaceChildren(...lines.map((line) => h("div", line)));
    this.#tip.classList.toggle("left", left > plot.over.clientWidth / 2);
  }
}
customElements.define("line-chart", Chart);

// From each step between ticks up: how a tick reads, and where the year, month or day turns.
const TIME_TICKS = [
  [365 * 86400, "{YYYY}", null, null, null, null, null, null, 1],
  [28 * 86400, "{MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [86400, "{D} {MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [60, "{HH}:{mm}", "\n{D} {MMM}", null, "\n{D} {MMM}", null, null, null, 1],
  [1, "{HH}:{mm}:{ss}", "\n{D} {MMM}", null, "\n{D} {MMM}", null, null, null, 1],
  [0.001, ":{ss}.{fff}", "\n{HH}:{mm}", null, "\n{HH}:{mm}", null, "\n{HH}:{mm}", null, 1],
];

function tickText(tick) {
  const [value, size] = [Number(tick.toPrecision(10)), Math.abs(tick)];
  if (size >= 1e9 || (size && size < 1e-4)) return value.toExponential();
  return value.toLocaleString("en", { maximumFractionDigits: 12 });
}

/** A point with a gap on each side has no line to show it. */
function lonePoints(plot, index) {
  const known = plot.data[index].flatMap((value, at) => (value === undefined ? [] : [[value, at]]));
  const isGap = (place) => known[place]?.[0] == null;
  return known.filter((_, at) => !isGap(at) && isGap(at - 1) && isGap(at + 1)).map(([, at]) => at);
}

function widened(low, high, margin) {
  if (!(low <= high)) return [0, 1];
  const more = high - low > 1e-9 * Math.abs(high) ? margin * (high - low) : 0.05 * Math.abs(high) || 1;
  return [low - more, high + more];
}

/** Holds every line and limit, but not where a band is far wider than usual: the first few rows'
 * interval would flatten all the rest. */
function heightOf({ lines, limits = [], captions }) {
  const sorted = (values) => Float64Array.from(values.filter((value) => value != null)).sort();
  const ends = lines.flatMap(({ y, lower = [], upper = [] }) => {
    const widths = sorted(lower.map((low, at) => (low == null ? null : upper[at] - low)));
    const usual = (_, at) => upper[at] - lower[at] <= 3 * widths[widths.length >> 1];
    return [y, lower.filter(usual), upper.filter(usual)].flat();
  });
  const all = sorted([...ends, ...limits]);
  const [low, high] = widened(all[0], all.at(-1), 0.08);
  return [captions?.length ? low - 0.08 * (high - low) : low, high];
}

function paint(plot, spec, layer) {
  const { ctx, bbox } = plot;
  const at = (x, y) => [plot.valToPos(x, "x", true), plot.valToPos(y, "y", true)];
  const rule = (from, to, colour, dashes = []) => {
    ctx.beginPath();
    ctx.strokeStyle = colourOf(colour);
    ctx.setLineDash(dashes.map((length) => length * devicePixelRatio));
    ctx.moveTo(...at(...from));
    ctx.lineTo(...at(...to));
    ctx.stroke();
  };
  ctx.save();
  ctx.lineWidth = devicePixelRatio;
  layer(spec, { ctx, bbox, at, rule, ...plot.scales });
  ctx.restore();
}

function behind(spec, { ctx, bbox, at, rule, x, y }) {
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  for (const [from, to, colour] of spec.spans ?? []) {
    const [left, right] = [Math.max(from, x.min), Math.min(to, x.max)].map((end) => Math.round(at(end, 0)[0]));
    ctx.fillStyle = `${colourOf(colour)}${colour === "accent" ? "26" : "14"}`;
    if (right > left) ctx.fillRect(left, bbox.top, right - left, bbox.height);
  }
  for (const line of spec.lines.filter((each) => each.lower)) {
    ctx.fillStyle = `${colourOf(line.colour)}${line.width < 2 ? "16" : "2e"}`;
    ctx.beginPath();
    for (let first = 0, end = 0; first < line.x.length; first = ++end) {
      while (line.lower[end] != null) end++;
      if (end === first + 1) {
        const [[middle, top], [, bottom]] = [line.upper, line.lower].map((ends) => at(line.x[first], ends[first]));
        ctx.rect(middle - 4 * devicePixelRatio, top, 8 * devicePixelRatio, bottom - top);
      }
      if (end > first) ctx.moveTo(...at(line.x[first], line.lower[first]));
      for (let i = first; i < end; i++) ctx.lineTo(...at(line.x[i], line.upper[i]));
      for (let i = end - 1; i >= first; i--) ctx.lineTo(...at(line.x[i], line.lower[i]));
    }
    ctx.fill();
  }
  if (spec.diagonal) rule([0, 0], [1, 1], "muted", [4, 4]);
  for (const limit of spec.limits ?? []) rule([x.min, limit], [x.max, limit], spec.limitColour ?? "bad", [5, 4]);
  for (const mark of spec.marks ?? []) rule([mark.x, y.min], [mark.x, y.max], mark.colour);
}

function inFront({ point, captions = [] }, { ctx, bbox, at }) {
  Object.assign(ctx, { font: FONT.replace("11", 10 * devicePixelRatio), fillStyle: colourOf("muted"), textAlign: "center", textBaseline: "bottom" });
  let free = Infinity;
  for (const { x, text } of [...captions].reverse()) {
    const [middle, half] = [at(x, 0)[0], ctx.measureText(text).width / 2 + 2 * devicePixelRatio];
    if (middle + half > free) continue;
    ctx.fillText(text, middle, bbox.top + bbox.height - 2 * devicePixelRatio);
    free = middle - half;
  }
  if (!point || point.includes(null)) return;
  ctx.beginPath();
  ctx.arc(...at(...point), 5 * devicePixelRatio, 0, 2 * Math.PI);
  ctx.fillStyle = colourOf("text");
  ctx.strokeStyle = colourOf("card");
  ctx.lineWidth = 2 * devicePixelRatio;
  ctx.fill();
  ctx.stroke();
}

function nearest(values, wanted) {
  const away = (at) => Math.abs(values[at] - wanted);
  return values.reduce((best, _, at) => (away(at) < away(best) ? at : best), 0);
}

/** The style is a colour, and then any of dashed, dotted, limit, upright and area. */
function legendKey(style, ...label) {
  const [colour, shape = ""] = style.split(" ");
  return h(`span.key.${shape}`, { vars: { colour: `var(--${colour})` } }, label);
}

const keyStyle = ({ colour, dash = "" }) => `${colour} ${dash}`;

function chart(label, spec) {
  const keys = spec.lines.filter((line) => line.label != null && !line.unlisted);
  return [
    h(`line-chart.${spec.choose ? "choosable" : ""}`, { spec, role: "img", "aria-label": label, vars: { height: `${spec.height}px` } }),
    keys.length > 0 && h("p.legend", keys.map((line) => legendKey(keyStyle(line), nameOf(line.label))), spec.keys),
  ];
}
