// Gives the views their data from the service: the numbers about once a second, and periods
// beside them, less often.

const POLL_MS = 1000;
const HIDDEN_POLL_MS = 10000;
const PATIENCE_MS = 10000;
const PERIODS_MS = 5000;
const PERIODS_PATIENCE_MS = 60000;

const world = { live: true, title: "streameval", status: {}, models: [], history: NO_HISTORY, chosen: {}, rate: 0 };
const statuses = [];
let past = { key: null, due: 0 };
let heard;
let wake = () => {};

class Refusal extends Error {}

async function get(path, pairs = [], patience = PATIENCE_MS) {
  // From the origin, since fetch refuses an address that has a user and password in it.
  const url = new URL(path, location.origin + location.pathname);
  url.search = new URLSearchParams(pairs.filter(([, value]) => value != null));
  const response = await fetch(url, { signal: AbortSignal.timeout(patience) });
  if (!response.ok) throw new Refusal(`${response.status}, ${(await response.text()).trim()}`);
  return response.json();
}

function historyQueries(page, pick) {
  const metrics = (names) => [...new Set(names)].map((name) => ["metric", name]);
  if (page.snapshot) {
    const { stream, model, task } = page.snapshot;
    const names = page.vocabulary.metrics[task].filter((each) => each.headline || each.name === pick.metric).map((each) => each.name);
    const shown = windowName(page, page.snapshot, pick.window);
    const outlook = outlookName(page, page.snapshot, shown) ?? shown;
    const query = (name, ...more) => [["stream", stream], ["window", name], ["points", 900], ...more];
    return outlook === shown ? [query(shown, ...metrics([...names, ...OUTLOOK_SERIES]))]
      : [query(shown, ...metrics(names)), query(outlook, ["model", model], ...metrics(OUTLOOK_SERIES))];
  }
  const windows = new Set(page.models.map((model) => windowName(page, model, pick.window)));
  const leads = metrics(page.models.map((model) => leadMetric(page, model)));
  return [...windows].map((name) => [["window", name], ["points", 100], ...leads]);
}

/** A long history gains a point only now and then, so it is fetched no more often than that. */
async function fetchHistory(page, pick) {
  const [queries, range] = [historyQueries(page, pick), RANGES.get(page.snapshot ? rangeName(pick, page.snapshot) : overviewRange(page))];
  const key = JSON.stringify([queries, range]);
  if (key === past.key && performance.now() < past.due) return world.history;
  const since = Number.isFinite(range) ? Math.max(...page.models.map((model) => model.time)) - range : null;
  const answers = await Promise.all(queries.map((pairs) => get("api/history", [...pairs, ["since", since]])));
  const series = answers.flatMap((answer) => answer.series);
  const span = Math.max(0, ...series.map(({ time }) => time.at(-1) - time[0]));
  past = { key, due: performance.now() + Math.min(2 * span, 30000) };
  return { alerts: [], ...answers[0], series };
}

/** Keeps `world[field]` up to date without holding up the page. Periods cost the service time, so the
 * longer that they take, the more seldom they are asked for. */
function keepFresh(field) {
  let [wanted, due, isBusy] = [null, 0, false];
  return function tend(question, load) {
    const key = JSON.stringify(question);
    if (key !== wanted) [wanted, due, world[field], world[`${field}Error`]] = [key, 0, null, null];
    if (!question || isBusy || performance.now() < due) return;
    const began = performance.now();
    isBusy = true;
    load().then((answer) => ({ ...answer, [`${field}Error`]: null }), (error) => ({ [`${field}Error`]: `The periods did not load: ${error.message}` }))
      .then((answer) => {
        isBusy = false;
        if (key === wanted) {
          Object.assign(world, answer);
          due = performance.now() + Math.max(PERIODS_MS, 30 * (performance.now() - began));
        }
        wake();
      });
  };
}

const [tendPeriods, tendExplained] = ["periods", "explained"].map(keepFresh);

async function getPeriods({ stream, model }, query) {
  const rows = await get("api/periods", Object.entries({ stream, model, ...query }), PERIODS_PATIENCE_MS);
  return rows.map((row) => ({ ...row, stream, explains: { [query.explain]: row.explains } }));
}

function followPeriods(pick) {
  if (!world.snapshot) return;
  const view = viewOf(world, { ...pick, ...world.chosen });
  const { snapshot, segment, snapshot: { stream, model } } = view;
  const asked = LENGTHS.has(pick.every) && !(segment && pick.every === "1h") ? pick.every : null;
  tendPeriods([stream, model, segment, asked], async () => {
    let every = asked ?? "1d";
    let periods = await getPeriods(snapshot, { every, segment: segment?.tag, value: segment?.value });
    // A model's first days are better seen by the hour.
    const hours = !asked && !segment && periods.length < 3 ? await getPeriods(snapshot, { every: "1h" }) : [];
    if (hours.length && hours.length >= periods.length) [every, periods] = ["1h", hours];
    const others = [];
    for (const each of segment ? [] : rivalsOf(world, snapshot)) others.push(await getPeriods(each, { every }));
    return { every, periods: [periods, ...others].flat() };
  });
  const { tag, name, period, before } = changeToExplain(view, periodsOf(world, snapshot, segment));
  const query = before && tag != null && world.every !== "1h" && { every: world.every, segment: tag, explain: name, since: before.start, until: period.end };
  tendExplained(query && [stream, model, query], async () => ({ explained: await getPeriods(snapshot, query) }));
}

function rateOf(status) {
  if (statuses[0]?.started !== status.started) statuses.length = 0;
  statuses.push(status);
  while (statuses.length > 2 && status.time - statuses[1].time > 5) statuses.shift();
  return (status.received - statuses[0].received) / (status.time - statuses[0].time) || 0;
}

async function refresh() {
  const pick = selection();
  const chosen = Object.fromEntries(["stream", "model", "window", "class", "segment", "value"].map((field) => [field, pick[field]]));
  const threshold = Number.parseFloat(pick.threshold);
  const query = [...Object.entries(chosen), ["threshold", Number.isFinite(threshold) ? threshold : null]];
  try {
    const vocabulary = world.vocabulary ?? (await get("api/vocabulary"));
    const page = { vocabulary, ...(await get("api/page", query)) };
    const history = await fetchHistory(page, pick).catch((error) => {
      past.key = null;
      return { ...NO_HISTORY, error: `The history did not load: ${error.message}` };
    });
    Object.assign(world, page, { history, chosen, rate: rateOf(page.status), lost: null });
    heard = Date.now();
    followPeriods(selection());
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
