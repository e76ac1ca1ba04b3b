// Challengers against the champion.

const VERDICTS = { better: "good", worse: "bad", mixed: "warn", undecided: "quiet" };
const verdictBadge = ({ verdict }) => badge(VERDICTS[verdict], verdict);

function verdictLine({ model, comparison }) {
  return h("p.verdict", h("b", nameOf(model)),
    " against ", nameOf(comparison.champion), ", by ", h("code", comparison.loss), ": ", verdictBadge(comparison), " ",
    h("span.muted", prose(comparison.reason)));
}

function comparisonCard({ world, snapshot, segment, siblings }) {
  const { comparison } = snapshot;
  const challengers = comparison ? [snapshot] : siblings.filter((each) => each.comparison?.champion === snapshot.model);
  // Only whole models are compared.
  if (segment || !challengers.length) return null;
  const draw = whiskers(challengers.map((each) => [each.comparison.difference, each.comparison.interval]), 0);
  const rows = challengers.map(({ model, comparison: { n, difference, interval } }) => h("tr",
    rowHead(comparison ? nameOf(model) : h("a", { href: linkTo({ model }) }, nameOf(model))), countCell(n),
    h("td.number", h("span.value", number(difference)), h("small", between(interval))), h("td.wide", draw(difference, interval))));
  const sides = ({ name }) => h("tr", rowHead(name), [comparison.metrics, comparison.champion_metrics].map((metrics) => metricCell({ metrics }, name)));
  const note = "On settled rows that both predicted. A difference in loss under zero favours the challenger.";
  return card("comparison", comparison ? "Against the champion" : "Challengers", { note, size: "full" },
    challengers.map(verdictLine),
    challengers.some((each) => each.comparison.n) && h(`div.${comparison ? "pair.top" : "alone"}`,
      table("Verdict", ["Challenger", ">Rows", ">Difference", "Against zero"], rows, ["Rows", "Difference"]),
      comparison && table("Metrics on the same rows", ["On these rows", ">Challenger", ">Champion"], headlines(world, snapshot.task).map(sides))));
}
