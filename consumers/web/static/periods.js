// Metrics by the date of the prediction: hours, days, weeks or months.

const LENGTHS = new Map([["1h", "hour"], ["1d", "day"], ["1w", "week"], ["1mo", "month"]]);
const MOST_PERIOD_ROWS = 400;
const SHORTEST_DAY = 23 * 3600;

const isByRows = (world) => /^\d+$/.test(world.every);
const periodWord = (world) => LENGTHS.get(world.every) ?? "period";
const periodAt = (periods, time) => periods.find((each) => each.start <= time && time < each.end);
const chosenPeriod = (periods, pick) => periodAt(periods, Number.parseFloat(pick.period));
const predictedIn = ({ n, pending, expired = 0 }) => n + pending + expired;
const labelled = (each) => percent(each.n, predictedIn(each));

const periodsOf = (world, { stream, model }, segment) => (world.periods ?? []).filter((each) =>
  each.stream === stream && each.model === model && isOf(segment, each) && predictedIn(each) > 0);

/** A period that waits for no label has nothing to estimate. */
const estimateOf = (period, name) => (!period.settled && period.pending > 0 && period.estimate?.metrics[name] != null ? period.estimate : null);

function periodName(world, model, { start, end }) {
  if (isByRows(world)) return `Rows ${count(start + 1)} to ${count(end)}`;
  const [first, last] = [start, end - 1].map((time) => dayName(time, model));
  if (end - start < SHORTEST_DAY) return `${first}, ${clockTime(start, model).slice(11, end - start < 60 ? 19 : 16)}`;
  return first === last ? first : `${first.replace(/^\w+ /, "")} to ${last.replace(/^\w+ /, "")}`;
}

/** Each period is drawn where it starts, which is where the axis names it. Rows count up to its end. */
function periodAxis(world, model, periods) {
  const place = (period) => (isByRows(world) ? period.end : period.start);
  const length = periods.reduce((most, each) => Math.max(most, each.end - each.start), 0);
  const spare = length * (periods.length > 2 ? 0.5 : 1.5);
  const range = [place(periods[0]) - spare, place(periods.at(-1)) + spare];
  // A place without a period breaks the line where one is missing.
  const slots = periods.flatMap((each, at) => (at && periods[at - 1].end < each.start ? [null, each] : [each]));
  const time = slots.map((each, at) => (each ? place(each) : (place(slots[at - 1]) + place(slots[at + 1])) / 2));
  const places = periods.map(place);
  const near = (x) => periods[nearest(places, x)];
  return {
    slots, time, near, dots: true,
    span: (period) => [place(period) - (period.end - period.start) / 2, place(period) + (period.end - period.start) / 2],
    tell: (x) => (slots[time.indexOf(x)] ? periodName(world, model, near(x)) : "No predictions"),
    axis: isByRows(world) ? { label: "rows", range } : { time: true, zone: zoneOf(model), range, leastDays: length > 27 * 86400 ? 30 : Number(length >= SHORTEST_DAY) },
  };
}

/** A line of the figures that `figuresOf` gives for each period, if it gives any. */
function periodLine({ slots, time, dots }, name, figuresOf, style) {
  const all = slots.map((period) => (period && figuresOf(period)) || null);
  const end = (side) => all.map((each) => each?.intervals?.[name]?.[side] ?? null);
  return { x: time, y: all.map((each) => each?.metrics[name] ?? null), lower: end(0), upper: end(1), dots, ...style };
}

/** Periods in the shape of a history. One that waits for labels has only the figures of its predictions. */
function periodSeries(world, model, segment) {
  const periods = periodsOf(world, model, segment);
  if (!periods.length) return undefined;
  const series = { ...periodAxis(world, model, periods), metrics: {}, lower: {}, upper: {} };
  for (const { name } of world.vocabulary.metrics[model.task].filter((each) => each.headline)) {
    const line = periodLine(series, name, (each) => (each.settled || !each.pending) && each);
    [series.metrics[name], series.lower[name], series.upper[name]] = [line.y, line.lower, line.upper];
  }
  const column = (read) => series.slots.map((each) => (each && read(each)) ?? null);
  series.metrics.predictions = column((each) => each.predictions?.n);
  series.metrics.drift = column((each) => each.drift?.value);
  series.metrics.drift_limit = column((each) => each.drift?.limit);
  return series;
}

function periodsChart(view, periods, chosen) {
  const { world, snapshot, segment, metric: { name } } = view;
  const frame = periodAxis(world, snapshot, periods);
  const isPartial = (each) => !each.settled && !estimateOf(each, name);
  const rivals = segment ? [] : rivalsOf(world, snapshot).map((model, at) => {
    const theirs = new Map(periodsOf(world, model).map((each) => [each.start, each]));
    const figures = ({ start }) => theirs.get(start)?.settled && { metrics: theirs.get(start).metrics };
    return periodLine(frame, name, figures, { label: model.model, colour: `series-${at + 1}`, width: 1.25, dots: false });
  });
  const own = { colour: "series-0" };
  const lines = [
    periodLine(frame, name, (each) => each.settled && each, { ...own, label: snapshot.model }),
    periodLine(frame, name, (each) => estimateOf(each, name), { ...own, label: "estimate", dash: "dashed", spell: estimated }),
    periodLine(frame, name, (each) => isPartial(each) && each, { label: "labels so far", colour: "muted", dash: "dotted", width: 1.5 }),
    ...rivals,
  ].filter((line) => line.y.some((value) => value != null));
  if (!lines.length) {
    const lean = segment && world.onlyHeadlines && !view.metric.headline;
    return empty(lean ? "This page has so many periods of segments that it keeps only their headline metrics."
      : `${name} is not known for any ${periodWord(world)} yet.`);
  }
  const open = periods.filter((each) => !each.settled);
  const tip = (x) => {
    const period = frame.near(x);
    const at = frame.slots.indexOf(period);
    return [periodName(world, snapshot, period), `${plural(predictedIn(period), "prediction")}, ${labelled(period)} labelled`,
      ...lines.filter((line) => line.y[at] != null).map((line) => readout(line, at, line.spell))];
  };
  const limits = limitsOf(view);
  return chart(`${name} by date of prediction`, {
    lines, x: frame.axis, y: {}, height: 260, tip, limits,
    spans: [...open.map((each) => [...frame.span(each), "muted"]), ...(chosen ? [[...frame.span(chosen), "accent"]] : [])],
    captions: open.map((each) => ({ x: frame.time[frame.slots.indexOf(each)], text: labelled(each).replace(/^(\d+)\.\d/, "$1") })),
    keys: [open.length > 0 && legendKey("muted area", "not settled, with the share labelled"), limits.length > 0 && legendKey("bad limit", "alert limit")],
    choose: hasSegments(snapshot) && ((x) => go({ period: frame.near(x).start }, "explains")),
  });
}

function periodsTable(view, periods, chosen) {
  const { world, snapshot, metric: { name } } = view;
  const shown = periods.slice(-MOST_PERIOD_ROWS).reverse();
  const [estimates, drifts] = [shown.some((each) => estimateOf(each, name)), shown.some((each) => each.drift)];
  const row = (each) => {
    const [text, estimate] = [periodName(world, snapshot, each), estimateOf(each, name)];
    return h("tr", { "data-key": each.start, "aria-current": each === chosen && "true" },
      rowHead(hasSegments(snapshot) && periods.length > 1 ? h("a", { href: linkTo({ period: each.start }), "data-shows": "explains" }, text) : text),
      countCell(predictedIn(each)), h("td.number", labelled(each)),
      h(`td.number.${each.settled ? "" : "muted"}`, { "data-metric": name, title: between(each.intervals[name]) },
        h("span.value", reading(each.metrics, name)), !each.settled && each.n > 0 && h("small", "so far")),
      estimates && h("td.number.estimate", estimate && [estimated(estimate.metrics[name]), h("small", estimatedEnds(estimate.intervals[name]))]),
      drifts && driftCell(each.drift));
  };
  const heads = [periodWord(world).replace(/^./, (first) => first.toUpperCase()), ">Predictions", ">Labelled", `>${name}`, estimates && ">Estimate", drifts && ">Drift"];
  return [
    table("Periods", heads, shown.map(row), ["Labelled", name, "Estimate"]),
    periods.length > shown.length && h("p.note", `The latest ${MOST_PERIOD_ROWS} of ${count(periods.length)}.`),
  ];
}

function periodsCard(view) {
  const { world, pick, snapshot, segment, metric } = view;
  const periods = periodsOf(world, snapshot, segment);
  if (!world.live && !world.every) return null;
  const chosen = chosenPeriod(periods, pick);
  const title = `${metric.name} by ${isByRows(world) ? `${count(Number(world.every))} rows` : "date of prediction"}`;
  const note = [
    `${metric.text}, for each ${periodWord(world)}${isByRows(world) ? "" : ` in ${zoneOf(snapshot)}`}. Bands are 95% intervals.`,
    segment && world.segmentsAfter != null && " This page has only the latest periods of segments.",
  ];
  const lengths = [...LENGTHS.keys()].filter((each) => !segment || each !== "1h");
  const tools = [metricMenu(view), world.live && h("span.menu", "Every", switcher("Length of a period", "every", lengths, world.every))];
  const lack = world.periodsError ?? (world.periods ? "No period has a prediction yet." : "Loading…");
  // A new model's only period makes no line, and has no change to explain.
  const isFirst = world.live && periods.length === 1;
  const explains = hasSegments(snapshot) && !isFirst;
  return card("periods", title, { note, tools, size: "full" }, !periods.length ? empty(lack) : [
    world.periodsError && notice("warn", world.periodsError),
    isFirst ? h("p.note", `A chart appears once there is a second ${periodWord(world)}.`) : periodsChart(view, periods, chosen),
    h(`div.${explains ? "pair.top" : "alone"}`, h("div.short", periodsTable(view, periods, chosen)),
      explains && explanation(view, periods)),
  ]);
}
