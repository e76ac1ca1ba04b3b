// The frame around the views, and the controls that change the selection. It fetches nothing.
//
// world: {live, title, vocabulary, status, windows: {stream: [name]}, models: [snapshot],
//         snapshot, history, chosen}. `chosen` is the part of the selection that it was made for.
"use strict";

let shownWorld;

function draw(world) {
  const arrived = ["stream", "model"].some((field) => shownWorld?.chosen[field] !== world.chosen[field]);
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
  const [tone, state] = world.lost ? ["bad", "Disconnected"] : status.stalled ? ["bad", "Stalled"] : ["good", "Live"];
  patchChildren(document.getElementById("page"), [
    h("header.bar", h("a.brand", { href: "#" }, world.title),
      snapshot && (world.live || world.models.length > 1) && h("a", { href: addressOf({ window: pick.window }) }, "All models"),
      world.live && h(`span.connection.${tone}`, { role: "status" }, state)),
    h("div.troubles", { role: "alert" }, troubles.filter(Boolean).map((text) => notice("bad", text))),
    h(`main.${world.lost || status.stalled ? "stale" : ""}`,
      world.vocabulary && (snapshot ? modelView(world, pick) : overview(world, pick))),
  ]);
  if (arrived) scrollTo(0, 0);
  // So that a tab in the background shows trouble too.
  const alerts = sum(world.models.map((model) => firing(model).length));
  const marks = [state !== "Live" && state, alerts && `${alerts} firing`, snapshot && `${snapshot.stream} / ${snapshot.model}`];
  document.title = [...marks, world.title].filter(Boolean).join(" · ");
}

/** Calls `onSelect` now, and whenever the selection changes in a way that may need other data. */
function watchSelection(onSelect) {
  addEventListener("hashchange", onSelect);
  DARK.addEventListener("change", () => shownWorld && draw(shownWorld));
  addEventListener("input", ({ target }) => {
    if (target.type === "range") {
      const threshold = target.dataset.values.split(" ")[target.value];
      history.replaceState(null, "", linkTo({ threshold }));
      draw(shownWorld);
    } else {
      location.hash = linkTo({ [target.name]: target.value || null, ...(target.name === "class" && { threshold: null }) });
    }
  });
  onSelect();
}
