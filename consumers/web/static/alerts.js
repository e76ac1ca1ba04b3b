// Alerts: as notices, as marks on a chart, and in tables.

const MOST_NOTICES = 5;
const MOST_CHANGES = 8;
const STATES = { firing: "bad", no_data: "quiet", ok: "good" };

const firing = (model) => model.alerts.filter((alert) => alert.state === "firing");

/** Whether an alert or a period is that of this segment, or with none, of a whole model. */
const isOf = (segment, each) => (segment ? entry(each.segment, segment.tag) === segment.value : !each.segment);
const alertsOf = ({ segment }, alerts) => alerts.filter((alert) => !segment || isOf(segment, alert));

function ruleText({ rule, segment }) {
  if (rule.silent) return `no ${rule.silent} for ${elapsed(rule.for)}`;
  const where = Object.entries(segment ?? {}).map(([tag, value]) => `, ${tag} = ${value}`);
  const limit = ["below", "above"].filter((side) => rule[side] != null).map((side) => `${side} ${rule[side]}`).join(" or ");
  return `${rule.estimate ? "estimated " : ""}${rule.metric} ${limit || "over its limit"} in window ${rule.window}${where}`;
}

const alertValue = ({ rule, value }) => (rule.silent ? elapsed(value) : rule.estimate ? estimated(value) : number(value));

/** It leads to the window, metric and segment that the alert watches. */
function alertLink(world, { stream, model, name, rule, segment }) {
  const [tag, value] = Object.entries(segment ?? {})[0] ?? [];
  const isEarly = rule.estimate || entry(world.vocabulary.outlook, rule.metric);
  const href = addressOf({ stream, model, window: rule.window, metric: rule.metric, segment: tag, value });
  return h("a", { href, "data-shows": isEarly ? "predictions" : "notices" }, nameOf(name));
}

function firingNotices(world, pick, alerts, named = false) {
  const notices = alerts.slice(0, pick.alerts === "all" ? MOST_ROWS : MOST_NOTICES).map((alert) => {
    const { stream, model, rule, since } = alert;
    const snapshot = world.models.find((each) => each.stream === stream && each.model === model) ?? alert;
    const cause = rule.silent ? `no ${rule.silent} have come for ${alertValue(alert)}, and the limit is ${elapsed(rule.for)}`
      : ruleText(alert);
    const now = alert.stale ? [" ", prose(alert.reason)] : !rule.silent && ` The value is now ${alertValue(alert)}.`;
    return notice("bad", alertLink(world, alert), alert.stale ? " is still firing" : " is firing",
      named && [" on ", nameOf(stream), " / ", nameOf(model)], alert.stale && [" ", badge("warn", "stale")],
      `: ${cause}. It fired ${ago(alert.time - since)}, at ${moment(since, snapshot)}.`, now);
  });
  const more = alerts.length - notices.length;
  const text = `${count(more)} more ${more === 1 ? "is" : "are"} firing`;
  return [notices, more > 0 && notice("bad", pick.alerts === "all" ? text : h("a", { href: linkTo({ alerts: "all" }) }, text), ".")];
}

/** In order. An alert that fired before the history's range is among them while it fires. */
function firedAndResolved({ world, snapshot }) {
  const changes = world.history.alerts.filter((each) =>
    each.stream === snapshot.stream && each.model === snapshot.model && [each.state, each.was].includes("firing"));
  const keyOf = (each) => JSON.stringify([each.name, each.segment, each.time]);
  const known = new Set(changes.map(keyOf));
  const earlier = firing(snapshot).map((alert) => ({ ...alert, time: alert.since, value: null, interval: null, stale: false }));
  return [...earlier.filter((each) => !known.has(keyOf(each))), ...changes].sort((a, b) => a.time - b.time);
}

/** Only a good value resolves an alert. One whose rule or data has gone has merely ended. */
const changeKind = ({ state, value }) =>
  (state === "firing" ? ["bad", "fired"] : state === "ok" && value != null ? ["good", "resolved"] : ["muted", "ended"]);

/** When the whole model's alerts fired and resolved, and the times during which any was firing. */
function alertMarks(view, times) {
  const changes = firedAndResolved(view).filter((each) => !each.segment);
  const [spans, began] = [alertsOf(view, firing(view.snapshot)).filter((each) => !each.segment).map(({ since }) => [since, Infinity]), new Map()];
  for (const { name, state, time } of changes) {
    if (state === "firing") began.set(name, time);
    else spans.push([began.get(name) ?? -Infinity, time]);
  }
  const merged = [];
  for (const [from, to] of spans.sort((a, b) => (a[0] > b[0]) - (a[0] < b[0]))) {
    if (merged.length && from <= merged.at(-1)[1]) merged.at(-1)[1] = Math.max(to, merged.at(-1)[1]);
    else merged.push([from, to]);
  }
  const near = (time) => changes.filter((each) => Math.abs(each.time - time) < (times.at(-1) - times[0]) / 100);
  return {
    spans: merged.map((span) => [...span, "bad"]),
    marks: changes.map((each) => ({ x: each.time, colour: changeKind(each)[0] })),
    notes: (time) => near(time).slice(0, MOST_NOTICES).map((each) => `${each.name} ${changeKind(each)[1]}: ${ruleText(each)}`),
    keys: [...new Map(changes.map(changeKind))].map(([colour, word]) => legendKey(`${colour} upright`, `alert ${word}`)),
  };
}

/** The limits that alerts set on the metric, for the segment or the whole model that is shown. */
function limitsOf({ snapshot, segment, metric }, applies = () => true) {
  const rules = snapshot.alerts.filter((alert) => isOf(segment, alert)).map((alert) => alert.rule);
  const limits = rules.filter((rule) => rule.metric === metric.name && applies(rule)).flatMap((rule) => [rule.below, rule.above]);
  return [...new Set(limits)].filter((limit) => limit != null);
}

function alertsCards(view) {
  const { world, snapshot } = view;
  const rank = (alert) => Object.keys(STATES).indexOf(alert.state);
  const alerts = alertsOf(view, snapshot.alerts).sort((a, b) => rank(a) - rank(b)).slice(0, MOST_ROWS);
  if (!alerts.length) return null;
  const row = (alert, state, more, time) => h("tr",
    rowHead(alertLink(world, alert), state, h("small", ruleText(alert)), more),
    h("td.number", alert.value == null ? "" : alertValue(alert), h("small", between(alert.interval))), h("td.number", time));
  const current = (alert) => row(alert,
    [badge(STATES[alert.state], alert.state.replace("_", " ")), alert.stale && badge("warn", "stale")],
    alert.state !== "ok" && h("small", prose(alert.reason ?? "")), alert.since == null ? "" : elapsed(snapshot.time - alert.since));
  const past = (change) => {
    const [[tone, word], [day, time]] = [changeKind(change), clockTime(change.time, snapshot).split(" ")];
    return row(change, badge(tone === "muted" ? "quiet" : tone, word), null, [day, h("small", time)]);
  };
  const changes = alertsOf(view, firedAndResolved(view)).slice(-MOST_CHANGES).reverse();
  const range = world.live && rangeName(view.pick, snapshot);
  const within = range && range !== "all" && [` Changes of the last ${range}, and alerts that still fire. `,
    h("a", { href: linkTo({ range: "all" }) }, "Show older ones")];
  return [
    card("alerts", "Alerts", { size: "half" }, table("Alerts", ["Alert", ">Value", ">For"], alerts.map(current))),
    card("changes", "Fired and resolved", { size: "half", note: [`Times are in ${zoneOf(snapshot)}.`, within] },
      changes.length ? table("Changes of alerts", ["Alert", ">Value", ">When"], changes.map(past), ["When"]) : empty("None.")),
  ];
}
