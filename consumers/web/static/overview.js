// Every stream and model at a glance.

function overview(world, pick) {
  const { models, status } = world;
  const streams = [...new Set(models.map((model) => model.stream))].sort(byName);
  const alerts = models.flatMap(firing).sort((a, b) => b.since - a.since);
  const windows = [...new Set(streams.flatMap((stream) => world.windows[stream]))];
  const figure = (label, value, tone = "") =>
    value != null && h(`div.tile.${tone}`, { "data-key": label }, h("span.label", label), h("span.value", count(value)));
  return [
    h("div.heading", { "data-key": "overview-heading" },
      h("div", h("h1", "Overview"), h("p.note", `${plural(models.length, "model")} in ${plural(streams.length, "stream")}`)),
      windowSwitcher(windows, windows.includes(pick.window) ? pick.window : windows[0])),
    h("div.notices", { "data-key": "notices" }, badRowsNotice(world),
      pick.model != null && notice("warn", "There is no model ", nameOf(pick.model), " in the stream ", nameOf(pick.stream ?? ""), "."),
      (status.labels_only ?? []).map((stream) =>
        notice("warn", "The stream ", nameOf(stream), " has labels but no prediction: is its name right?")),
      firingNotices(world, pick, alerts, true)),
    h("div.tiles", { "data-key": "figures" },
      world.live && figure("Alerts firing", alerts.length, alerts.length ? "bad" : ""),
      world.live && figure("Events a second", Math.round(world.rate)),
      figure("Events received", status.received), figure("Events refused", status.rejected, status.rejected ? "warn" : "")),
    h("div.cards", { "data-key": "overview" },
      !models.length && welcomeCard(world), streams.map((stream) => streamCard(world, pick, stream)), refusalsCard(world)),
  ];
}

function streamCard(world, pick, stream) {
  const models = world.models.filter((model) => model.stream === stream).sort((a, b) => byName(a.model, b.model));
  const [{ task, counters }, name] = [models[0], windowName(world, models[0], pick.window)];
  const columns = headlines(world, task).map((metric) => metric.name);
  const challengers = models.filter((model) => model.comparison);
  // Those of one model alone count in its health, and are spelled out on its own page.
  const findings = streamFindings(models[0]).filter(({ text }) =>
    models.every((model) => model.findings.some((each) => each.text === text)));
  const lead = leadMetric(world, models[0]);
  const rows = models.map((model) => h("tr", { "data-key": model.model },
    rowHead(h("a", { href: addressOf({ stream, model: model.model, window: pick.window }) }, nameOf(model.model)),
      model.model === challengers[0]?.comparison.champion && h("small", "champion")),
    h("td", health(world, model, name)),
    countCell(model.windows[name].n), columns.map((column) => metricCell(model.windows[name], column, true)),
    h("td.trend", sparkline(seriesOf(world, model, name), lead))));
  const heads = ["Model", "Health", ">Rows", ...columns.map((column) => `>${column}`),
    world.live ? `${lead}, last ${overviewRange(world)}` : `${lead} over time`];
  const note = [task, `${windowMeaning(name)}, with 95% intervals`, plural(counters.labels ?? 0, "label"), `${count(counters.pending ?? 0)} waiting for one`,
    ...(world.live ? lastEvents(models[0]) : [])].join(" · ");
  return card(`stream ${stream}`, stream, { note, size: "full" },
    idleNotice(world, models[0]), findings.map(findingNotice), table(stream, heads, rows, ["Health", lead]),
    challengers.map(verdictLine));
}
