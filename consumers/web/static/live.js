// Gives the views their data from the service: one request at a time, about once a second.
"use strict";

const POLL_MS = 1000;
const HIDDEN_POLL_MS = 10000;
const PATIENCE_MS = 10000;
const NO_HISTORY = { series: [], alerts: [] };

const world = { live: true, title: "streameval", status: {}, models: [], history: NO_HISTORY, chosen: {}, rate: 0 };
const statuses = [];
let past = { key: null, due: 0 };
let heard;
let wake = () => {};

class Refusal extends Error {}

async function get(path, pairs = []) {
  // From the origin, since fetch refuses an address that has a user and password in it.
  const url = new URL(path, location.origin + location.pathname);
  url.search = new URLSearchParams(pairs.filter(([, value]) => value != null));
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw new Refusal(`${response.status}, ${(await response.text()).trim()}`);
  return response.json();
}

function historyQueries(page, pick) {
  const metrics = (names) => [...new Set(names)].map((name) => ["metric", name]);
  if (page.snapshot) {
    const { stream, task } = page.snapshot;
    const names = page.vocabulary.metrics[task].filter((each) => each.headline || each.name === pick.metric).map((each) => each.name);
    return [[["stream", stream], ["window", windowName(page, page.snapshot, pick.window)], ["points", 900], ...metrics(names)]];
  }
  const windows = new Set(page.models.map((model) => windowName(page, model, pick.window)));
  const leads = metrics(page.models.map((model) => leadMetric(page, model)));
  return [...windows].map((name) => [["window", name], ["points", 100], ...leads]);
}

/** A long history gains a point only now and then, so it is fetched no more often than that. */
async function fetchHistory(page, pick) {
  const [queries, range] = [historyQueries(page, pick), RANGES.get(page.snapshot ? rangeName(pick) : "1h")];
  const key = JSON.stringify([queries, range]);
  if (key === past.key && performance.now() < past.due) return world.history;
  const since = Number.isFinite(range) ? Math.max(...page.models.map((model) => model.time)) - range : null;
  const answers = await Promise.all(queries.map((pairs) => get("api/history", [...pairs, ["since", since]])));
  const series = answers.flatMap((answer) => answer.series);
  const span = Math.max(0, ...series.map(({ time }) => time.at(-1) - time[0]));
  past = { key, due: performance.now() + Math.min(2 * span, 30000) };
  return { alerts: [], ...answers[0], series };
}

function rateOf(status) {
  if (statuses[0]?.started !== status.started) statuses.length = 0;
  statuses.push(status);
  while (statuses.length > 2 && status.time - statuses[1].time > 5) statuses.shift();
  return (status.received - statuses[0].received) / (status.time - statuses[0].time) || 0;
}

async function refresh() {
  const pick = selection();
  const chosen = Object.fromEntries(["stream", "model", "window", "class"].map((field) => [field, pick[field]]));
  try {
    const vocabulary = world.vocabulary ?? (await get("api/vocabulary"));
    const page = { vocabulary, ...(await get("api/page", Object.entries(chosen))) };
    const history = await fetchHistory(page, pick).catch((error) => {
      past.key = null;
      return { ...NO_HISTORY, error: `The history did not load: ${error.message}` };
    });
    Object.assign(world, page, { history, chosen, rate: rateOf(page.status), lost: null });
    heard = Date.now();
  } catch (error) {
    const cause = error instanceof Refusal ? `answers with an error (${error.message})` : "is not answering";
    const age = heard ? ` The numbers below are ${elapsed((Date.now() - heard) / 1000)} old.` : "";
    world.lost = `The service ${cause}.${age} This page keeps trying.`;
  }
  draw(world);
}

async function follow() {
  for (;;) {
    const woken = new Promise((resolve) => (wake = resolve));
    await refresh().catch(reportError);
    const pause = document.hidden ? HIDDEN_POLL_MS : POLL_MS;
    await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, pause))]);
  }
}

watchSelection(() => wake());
document.addEventListener("visibilitychange", () => wake());
follow();
