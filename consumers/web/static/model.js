// One model.
"use strict";

function modelView(world, pick) {
  const { snapshot } = world;
  const name = windowName(world, snapshot, pick.window);
  const catalogue = world.vocabulary.metrics[snapshot.task];
  const named = (wanted) => catalogue.find((each) => each.name === wanted);
  const view = {
    world, pick, snapshot, name, catalogue,
    window: snapshot.windows[name],
    metric: named(pick.metric) ?? named(leadMetric(world, snapshot)),
    siblings: world.models.filter((each) => each.stream === snapshot.stream).sort((a, b) => byName(a.model, b.model)),
  };
  const ofTask = {
    binary: () => [confusionCard(view), scoreCards(view)],
    multiclass: () => [confusionCard(view), mistakesCard(view), classesCard(view), scoreCards(view)],
    regression: () => regressionCards(view),
  };
  const findings = [...view.window.findings, ...snapshot.findings];
  return [
    modelHeading(view),
    h("div.notices", { "data-key": "notices" }, firingNotices(firing(snapshot), snapshot.time),
      findings.map((finding) => notice("warn", finding.text))),
    h("div.tiles", { "data-key": "tiles" }, headlines(world, snapshot.task).map((metric) => tile(view, metric))),
    h("div.cards", { "data-key": "model" },
      trendCard(view), ofTask[snapshot.task](), segmentsCard(view), comparisonCard(view), alertsCard(view),
      metricsCard(view), labelsCard(view), refusalsCard(world)),
  ];
}

function modelHeading({ world, snapshot, name, window, siblings }) {
  const facts = [
    snapshot.task,
    plural(window.n, "row"),
    window.pending > 0 && `${count(window.pending)} waiting for labels`,
    window.start != null && `${moment(world, window.start)} to ${moment(world, window.end)}`,
  ];
  const windows = world.windows[snapshot.stream];
  return h("div.heading", { "data-key": "model-heading" },
    h("div", h("h1", h("span.muted", nameOf(snapshot.stream), " / "), nameOf(snapshot.model), health(snapshot, name)),
      h("p.note", facts.filter(Boolean).join(" · "))),
    h("div.tools", siblings.length > 1 && menu("Model", "model", siblings.map((each) => each.model), snapshot.model),
      windows.length > 1 && h("span.menu", "Window", switcher("Window", "window", windows, name))));
}

function tile({ world, snapshot, name, window, metric: chosen }, metric) {
  const value = window.metrics[metric.name];
  const series = seriesOf(world, snapshot, name);
  const attributes = {
    href: linkTo({ metric: metric.name }), title: metric.text,
    "data-metric": metric.name, "aria-current": metric === chosen && "true",
  };
  return h("a.tile", attributes, h("span.label", metric.name), h("span.value", reading(window.metrics, metric.name)),
    h("small", value == null ? "undefined" : between(window.intervals[metric.name])),
    (series || world.live) && sparkline(series, metric.name));
}
