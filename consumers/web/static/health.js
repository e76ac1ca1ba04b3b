// How a model is doing, in a badge and in notices.

// While labels take time, these are so of every healthy model.
const OF_OUTLOOK = new Set(["drift_unknown", "estimate_withheld"]);
const ORDINARY = new Set([...OF_OUTLOOK, "waiting_for_labels", "nothing_compared"]);
const IDLE_SECONDS = 300;
const SLOW_LABEL_SECONDS = 3600;

const entry = (object, key) => (object && Object.hasOwn(object, key) ? object[key] : undefined);
const windowsOf = (model, segment) => (segment ? entry(entry(model.segments, segment.tag), segment.value) : model.windows);

/** The window that tells most about the latest predictions: the wanted one, if it can. */
function outlookName(world, model, wanted) {
  const names = [wanted, ...world.windows[model.stream]].filter((name) => model.windows[name]?.predictions !== undefined);
  return names.find((name) => !name.endsWith(":settled")) ?? names[0];
}

/** Of course nothing settles before the first label. */
const streamFindings = (model) => model.findings.filter(({ code }) => code !== "nothing_settles" || !isUnlabelled(model.windows));

/** Those of the window and of the stream, with the latest drift whichever window is shown. */
function findingsOf(world, model, name, segment) {
  const [windows, isDrift] = [windowsOf(model, segment), ({ code }) => code === "predictions_drifted"];
  const drifts = [...new Set([name, outlookName(world, model, name)])].flatMap((each) => (windows[each]?.findings ?? []).filter(isDrift)
    .map(({ code, text }) => ({ code, text: `In the window ${each}: ${text}` })));
  return [...windows[name].findings.filter((each) => !isDrift(each)), ...drifts.slice(-1), ...streamFindings(model)];
}

const findingNotice = ({ code, text }) => notice(ORDINARY.has(code) ? "quiet" : "warn", prose(text));
const waitingIn = (windows) => Math.max(0, ...Object.values(windows).map((each) => each.pending ?? 0));
const isUnlabelled = (windows) => Object.values(windows).every((each) => !each.n) && waitingIn(windows) > 0;
const labelDelay = (model, quantile) => Math.max(...Object.values(model.label_delay ?? {}).map((each) => each[quantile]));
const hasSlowLabels = (model) => isUnlabelled(model.windows) || labelDelay(model, "p90") >= SLOW_LABEL_SECONDS;

/** The seconds since the latest of these times, if they are many. */
function idleFor(now, ...times) {
  const seconds = now - Math.max(...times.map((time) => time ?? -Infinity));
  return Number.isFinite(seconds) && seconds >= IDLE_SECONDS ? seconds : 0;
}

function lastEvents(model) {
  const told = (what, time) => (time == null ? `no ${what} yet` : `last ${what} ${ago(model.time - time)}`);
  return [told("prediction", model.last_prediction), told("label", model.last_label)];
}

function idleNotice(world, model) {
  const [seconds, { last_label: label }] = [idleFor(model.time, model.last_prediction), model];
  return world.live && seconds > 0 && notice("quiet",
    `The stream has had no prediction for ${elapsed(seconds)}. The last came at ${moment(model.last_prediction, model)}`,
    label == null ? "." : `, and the last label at ${moment(label, model)}.`);
}

function health(world, model, name, segment) {
  const [windows, alerts] = [windowsOf(model, segment), firing(model).filter((alert) => !segment || isOf(segment, alert))];
  const findings = findingsOf(world, model, name, segment).filter(({ code }) => !ORDINARY.has(code));
  const [idle, outlook] = [world.live && idleFor(model.time, model.last_prediction), outlookName(world, model, name)];
  if (alerts.length) return badge("bad", `${count(alerts.length)} firing${alerts.every((each) => each.stale) ? ", stale" : ""}`);
  if (!world.live && world.status.rejected) return badge("warn", plural(world.status.rejected, "bad row"));
  if (!windows[name].n && !findings.length && !idle) return badge("quiet", waitingIn(windows) ? "Waiting for labels" : "No rows");
  if (findings.length) return findingsBadge(plural(findings.length, "finding"), findings);
  if (idle) return badge("quiet", `Idle for ${elapsed(idle)}`);
  // The stream's times do not show that one of its models or segments has stopped.
  if (world.live && windows[outlook]?.predictions?.n === 0) return badge("quiet", `Idle for ${outlook.split(":")[0]}`);
  return badge("good", "OK");
}

/** A log's bad rows are in none of its numbers, so a saved page begins with them. */
function badRowsNotice({ live, status: { received, rejected } }) {
  return !live && rejected > 0 && notice("warn",
    `${count(rejected)}${received ? ` of ${count(received)}` : ""} rows could not be used, and are in no metric. `,
    h("a", { href: linkTo({}), "data-shows": "refusals" }, "See why"));
}
