// The segments that account for a period's change. Their parts were computed in Python.

/** What is to be explained: the chosen period against the one before, by one tag, in the chosen
 * metric or else the nearest to it that splits into parts. */
function changeToExplain({ world, pick, snapshot, segment, metric }, periods) {
  const [tags, splits] = [Object.keys(snapshot.segments), world.vocabulary.explainable[snapshot.task]];
  const period = chosenPeriod(periods, pick);
  const near = metric.source === "counts" ? (/^(rmse|r2)$/.test(metric.name) ? "mse" : splits[0]) : "log_loss";
  const name = [metric.name, near].find((each) => splits.includes(each) && period?.metrics[each] != null) ?? splits[0];
  const before = period && periods.findLast((each) => each.start < period.start && each.metrics[name] != null);
  return { tags, tag: segment?.tag ?? (tags.includes(pick.by) ? pick.by : tags[0]), name, period, before };
}

function explanation(view, periods) {
  const { world, snapshot, segment, metric, catalogue } = view;
  const { tags, tag, name, period, before } = changeToExplain(view, periods);
  const frame = (...content) => h("div.explains.short", { "data-key": period ? "explains" : "unexplained" }, content);
  if (!period) return frame(empty(`Choose a ${periodWord(world).replace("hour", "time")} to see which segments explain its change.`));
  if (world.live && world.every === "1h") {
    return frame(empty(["Segments are kept by day. ", h("a", { href: linkTo({ every: "1d" }) }, "Explain this hour's day")]));
  }
  if (!before || period.metrics[name] == null) return frame(empty("This needs scored rows in the period, and in one before it."));
  const rows = (start) => new Map((world.explained ?? []).filter((each) =>
    each.start === start && each.stream === snapshot.stream && each.model === snapshot.model && entry(each.segment, tag) != null)
    .map((each) => [each.segment[tag], each]));
  const [earlier, total] = [rows(before.start), ({ explains }) => explains[name].within + explains[name].mix];
  const parts = [...rows(period.start).values()].filter((each) => each.explains?.[name]);
  // Those that pushed the way that the whole went come first.
  const way = Math.sign(sum(parts.map(total))) || 1;
  parts.sort((a, b) => way * (total(b) - total(a)));
  const largest = parts.reduce((most, each) => Math.max(most, Math.abs(total(each))), 0);
  const digits = Math.min(Math.max(2 - Math.floor(Math.log10(largest || 1)), 0), 12);
  const signed = (value) => value.toLocaleString("en", { signDisplay: "exceptZero", minimumFractionDigits: digits, maximumFractionDigits: digits });
  const better = { higher: 1, lower: -1 }[catalogue.find((each) => each.name === name).better] ?? 0;
  const row = (each) => {
    const [value, part] = [each.segment[tag], total(each)];
    const tone = ["bad", "quiet", "good"][Math.sign(better * part) + 1];
    return h("tr", { "aria-current": segment?.value === value && "true" }, rowHead(segmentLink(tag, value)),
      h("td.number", `${number(earlier.get(value)?.metrics[name])} → ${number(each.metrics[name])}`),
      [each.explains[name].within, each.explains[name].mix].map((term) => h("td.number", signed(term))),
      h("td.number", { "data-part": "" }, signed(part), h(`span.meter.${tone}`, { vars: { share: Math.abs(part) / largest || 0 } })));
  };
  const [now, then] = [period, before].map((each) => periodName(world, snapshot, each));
  const note = [
    segment ? `Each segment's part in the whole model's change in ${name} since ${then}.`
      : `${name} went from ${number(before.metrics[name])} (${then}) to ${number(period.metrics[name])}.`,
    name !== metric.name && `${metric.name} does not split into parts.`,
    !period.settled && "These are the labels so far.",
    "Within: it got better or worse. Mix: it grew or shrank.",
  ];
  return frame(
    h("header", h("h3", `What changed: ${now}`), tags.length > 1 && !segment && menu("By", "by", tags, tag)),
    h("p.note", note.filter(Boolean).join(" ")),
    parts.length ? table("Parts of the change", ["Segment", `>${name}`, ">Within", ">Mix", ">Part"], parts.slice(0, MOST_ROWS).map(row), [name, "Part"])
      : empty(world.explained ? "No segment is known in both periods." : world.explainedError ?? "Loading…"));
}
