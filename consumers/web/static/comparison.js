// Challengers against the champion.
"use strict";

const VERDICTS = { better: "good", worse: "bad", mixed: "warn", undecided: "quiet" };
const verdictBadge = ({ verdict }) => badge(VERDICTS[verdict], verdict);

function verdictLine({ stream, model, comparison }, window) {
  return h("p.verdict", h("a", { href: addressOf({ stream, model, window }), "data-shows": "comparison" }, nameOf(model)),
    " against ", nameOf(comparison.champion), ", by ", h("code", comparison.loss), ": ", verdictBadge(comparison), " ",
    h("span.muted", prose(comparison.reason)));
}

function comparisonCard({ world, pick, snapshot, segment, siblings }) {
  const { comparison } = snapshot;
  const challengers = comparison ? [snapshot] : siblings.filter((each) => each.comparison?.champion === snapshot.model);
  // Only whole models are compared.
  if (segment || !challengers.length) return null;
  const draw = whiskers(challengers.map((each) => [each.comparison.difference, each.comparison.interval]), 0);
  const rows = challengers.map(({ model, comparison: { n, difference, interval } }) => h("tr", rowHead(nameOf(model)), countCell(n),
    h("td.number", h("span.value", number(difference)), h("small", between(interval))), h("td.wide", draw(difference, interval))));
  const names = headlines(world, snapshot.task).map((each) => each.name);
  const side = (model, metrics) => h("tr", rowHead(nameOf(model)), names.map((name) => metricCell({ metrics }, name)));
  const note = "On settled rows that both predicted. A difference in loss under zero favours the challenger.";
  return card("comparison", comparison ? "Against the champion" : "Challengers", { note, size: "full" },
    challengers.map((each) => verdictLine(each, pick.window)),
    table("Verdict", ["Challenger", ">Rows", ">Difference", "95% interval, against zero"], rows, ["Rows", "Difference"]),
    comparison && table("Metrics on the same rows", ["On these rows", ...names.map((name) => `>${name}`)],
      [side(snapshot.model, comparison.metrics), side(comparison.champion, comparison.champion_metrics)]));
}
