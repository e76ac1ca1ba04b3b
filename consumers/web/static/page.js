// The frame around the views, and the controls that change the selection. It fetches nothing.
//
// world: {live, title, vocabulary, status, windows: {stream: [name]}, models: [snapshot],
//         snapshot, history, periods, every, explained, chosen}.
// `chosen` is the part of the selection that it was made for.

let shownWorld;
let shownPeriod;
// The keys of the cards that the latest click has changed. The first on the page is brought into sight.
let toShow;

function draw(world) {
  const arrived = ["stream", "model", "segment", "value"].some((field) => shownWorld?.chosen[field] !== world.chosen[field]);
  shownWorld = world;
  const pick = { ...selection(), ...world.chosen };
  const { snapshot, status } = world;
  const troubles = world.lost ? [world.lost] : [
    status.stalled && `The service is not counting events: ${status.stalled}. The numbers below are out of date.`,
    status.storage_error,
    status.config_error && `The config was not reloaded: ${status.config_error}`,
    status.history_error,
    status.webhooks?.error && `Alerts are not being delivered: ${status.webhooks.error}.`,
    world.history.error,
    world.history.damaged > 0 && `The history has ${plural(world.history.damaged, "damaged record")}, left out here.`,
  ];
  const idle = world.live && Math.min(...world.models.map((each) => idleFor(each.time, each.last_prediction, each.last_label)));
  const [tone, state] = world.lost ? ["bad", "Disconnected"] : status.stalled ? ["bad", "Stalled"]
    : idle > 0 && idle < Infinity ? ["quiet", `No events for ${elapsed(idle)}`] : ["good", "Live"];
  patchChildren(document.getElementById("page"), [
    h("header.bar", h("a.brand", { href: "#" }, world.title),
      snapshot && (world.live || world.models.length > 1) && h("a", { href: addressOf({ window: pick.window }) }, "All models"),
      world.live && h(`span.connection.${tone}`, { role: "status" }, state)),
    h("div.troubles", { role: "alert" }, troubles.filter(Boolean).map((text) => notice("bad", text))),
    h(`main.${world.lost || status.stalled ? "stale" : ""}`,
      world.vocabulary && (snapshot ? modelView(world, pick) : overview(world, pick))),
  ]);
  if (arrived) scrollTo(0, 0);
  if (Object.entries(world.chosen).every(([field, value]) => !world.live || selection()[field] === value)) bringIntoSight();
  showChosenPeriod();
  // So that a tab in the background shows trouble too.
  const alerts = sum(world.models.map((model) => firing(model).length));
  const marks = [state !== "Live" && state, alerts && `${alerts} firing`, snapshot && `${snapshot.stream} / ${snapshot.model}`];
  document.title = [...marks, world.title].filter(Boolean).join(" · ");
}

function bringIntoSight() {
  const node = toShow && document.querySelector(toShow.split(" ").map((key) => `main [data-key="${key}"]`).join());
  toShow = null;
  const { top = 0, height = 0 } = node?.getBoundingClientRect() ?? {};
  if (top < 0 || top + Math.min(height, 300) > innerHeight) node.scrollIntoView();
}

/** Scrolls the table of periods, and not the page, when another is chosen. */
function showChosenPeriod() {
  const row = document.querySelector('[aria-label="Periods"] [aria-current]');
  if (row && row.dataset.key !== shownPeriod) {
    const [box, top] = [row.closest(".scroll"), row.offsetTop - row.closest(".scroll").scrollTop];
    if (top < row.offsetHeight || top + row.offsetHeight > box.clientHeight) box.scrollTop = row.offsetTop - box.clientHeight / 2;
  }
  shownPeriod = row?.dataset.key;
}

function go(changes, shows) {
  toShow = shows;
  location.hash = linkTo(changes);
}

/** Calls `onSelect` now, and whenever the selection changes in a way that may need other data. */
function watchSelection(onSelect) {
  addEventListener("hashchange", onSelect);
  DARK.addEventListener("change", () => shownWorld && draw(shownWorld));
  addEventListener("click", ({ target, ctrlKey, metaKey }) => {
    const link = target.closest("a[data-shows]");
    if (!link || ctrlKey || metaKey) return;
    toShow = link.dataset.shows;
    if (link.hash === location.hash || !link.hash) setTimeout(bringIntoSight);
  });
  addEventListener("input", ({ target }) => {
    if (target.type === "number") target.isBeingTyped = true;
    else if (target.type === "range") {
      const threshold = target.dataset.values.split(" ")[target.value];
      history.replaceState(null, "", linkTo({ threshold }));
      draw(shownWorld);
    } else go({ [target.name]: target.value || null, ...(target.name === "class" && { threshold: null }) });
  });
  addEventListener("change", ({ target }) => {
    if (target.type !== "number") return;
    go({ threshold: target.value || null });
    target.isBeingTyped = false;
    draw(shownWorld);
  });
  addEventListener("focusout", ({ target }) => (target.isBeingTyped = false));
  onSelect();
}
