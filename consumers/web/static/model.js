// One model, or one segment of it.

/** What every card is given. `windows` and `window` are the segment's, if one is chosen. */
function viewOf(world, pick) {
  const { snapshot } = world;
  const [name, segment] = [windowName(world, snapshot, pick.window), chosenSegment(snapshot, pick)];
  const [catalogue, windows] = [world.vocabulary.metrics[snapshot.task], windowsOf(snapshot, segment)];
  const named = (wanted) => catalogue.find((each) => each.name === wanted);
  return {
    world, pick, snapshot, name, catalogue, segment, windows,
    window: windows[name],
    metric: named(pick.metric) ?? named(leadMetric(world, snapshot)),
    siblings: world.models.filter((each) => each.stream === snapshot.stream).sort((a, b) => byName(a.model, b.model)),
  };
}

const metricMenu = ({ catalogue, metric }) => menu("Metric", "metric", catalogue.map((each) => each.name), metric.name);

function modelView(world, pick) {
  const view = viewOf(world, pick);
  const { snapshot, name, segment, window } = view;
  const ofTask = {
    binary: () => [confusionCard(view), scoreCards(view)],
    multiclass: () => (window.confusion
      ? [confusionCard(view), mistakesCard(view), classesCard(view), scoreCards(view)] : classesCard(view)),
    regression: () => regressionCards(view),
  };
  const lacksDetail = snapshot.task !== "regression" && !window.confusion && !window.per_class;
  const isWaiting = isUnlabelled(view.windows);
  const byDateFirst = segment || hasSlowLabels(snapshot);
  const measured = () => [
    byDateFirst ? [periodsCard(view), predictionsCard(view), trendCard(view)] : [trendCard(view), periodsCard(view)],
    segmentsCard(view),
    lacksDetail ? card("confusion", "Confusion and curves", { size: "full" }, empty(world.live
      ? "The service has not sent them yet." : "This page has them only for its largest segments.")) : ofTask[snapshot.task](),
    !byDateFirst && predictionsCard(view),
  ];
  const hidden = ({ code }) => OF_OUTLOOK.has(code) || (isWaiting && ORDINARY.has(code));
  return [
    modelHeading(view),
    h("div.notices", { "data-key": "notices" }, badRowsNotice(world),
      pick.segment != null && !segment && notice("warn", "This model has no segment ",
        segmentName({ tag: pick.segment, value: pick.value ?? "" }), ", so all of it is shown."),
      firingNotices(world, pick, alertsOf(view, firing(snapshot))), idleNotice(world, snapshot), isWaiting && waitingNotice(view),
      findingsOf(world, snapshot, name, segment).filter((each) => !hidden(each)).map(findingNotice)),
    !isWaiting && h("div.tiles", { "data-key": "tiles" }, headlines(world, snapshot.task).map((metric) => tile(view, metric))),
    h("div.cards", { "data-key": "model" }, isWaiting ? [predictionsCard(view), periodsCard(view), segmentsCard(view)] : measured(),
      comparisonCard(view), alertsCards(view), !isWaiting && metricsCard(view), labelsCard(view), refusalsCard(world)),
  ];
}

function modelHeading({ world, snapshot, name, window, segment, siblings }) {
  const facts = [
    snapshot.task,
    `${plural(window.n, "row")} in the window (${windowMeaning(name)})`,
    window.pending > 0 && `${count(window.pending)} waiting for labels`,
    window.start != null && `${clockTime(window.start, snapshot)} to ${moment(window.end, snapshot)}`,
    ...(world.live ? lastEvents(snapshot) : []),
  ];
  const [windows, whole] = [world.windows[snapshot.stream], linkTo({ segment: null, value: null })];
  return h("div.heading", { "data-key": "model-heading" },
    h("div", h("h1", h("span.muted", nameOf(snapshot.stream), " / "), nameOf(snapshot.model),
      segment && [h("span.muted", " / "), segmentName(segment)], " ", health(world, snapshot, name, segment)),
    h("p.note", facts.filter(Boolean).join(" · "))),
    h("div.tools", segment && h("a.button", { href: whole }, "Whole model"),
      siblings.length > 1 && menu("Model", "model", siblings.map((each) => each.model), snapshot.model),
      windowSwitcher(windows, name)));
}

/** A link that charts a metric, and brings the chart into sight. */
const chartLink = (metric) => ({ href: linkTo({ metric: metric.name }), title: metric.text, "data-shows": "periods trend" });

function tile({ world, snapshot, name, segment, window, metric: chosen }, metric) {
  const [text, series] = [reading(window.metrics, metric.name), seriesOf(world, snapshot, name, segment)];
  const interval = between(window.intervals[metric.name]);
  const attributes = { ...chartLink(metric), "data-metric": metric.name, "aria-current": metric === chosen && "true" };
  return h("a.tile", attributes, h("span.label", metric.name), h("span.value", { vars: { length: text.length } }, text),
    h("small", window.metrics[metric.name] == null ? "undefined" : interval && `95%: ${interval}`),
    (series?.time.length > 1 || (world.live && !segment)) && sparkline(series, metric.name));
}
