// The table of segments, from which one is chosen.

const hasSegments = (snapshot) => Object.keys(snapshot.segments).length > 0;
const segmentName = ({ tag, value }) => [h("span.muted", nameOf(tag), " = "), nameOf(value)];
const segmentLink = (tag, value) => h("a", { href: linkTo({ segment: tag, value }) }, segmentName({ tag, value }));

/** The one in the address, if the model has it. */
function chosenSegment(snapshot, pick) {
  const segment = { tag: pick.segment, value: pick.value };
  return pick.segment != null && windowsOf(snapshot, segment) ? segment : null;
}

/** A few rows can give any value, so a segment is ranked by the best that its interval allows, and
 * those too small to judge come last. */
function surestWorstFirst(segments, { name, better }, fewRows) {
  const badness = ({ metrics, intervals }) => {
    const [low, high] = intervals[name] ?? [metrics[name], metrics[name]];
    // With no better direction, as for a bias, the worst is the farthest from zero.
    return better === "higher" ? -high : better ? low : Math.max(low, -high);
  };
  const tier = (each) => (each.isFiring ? 0 : each.metrics[name] == null ? 3 : each.n < fewRows ? 2 : 1);
  return [...segments].sort((a, b) => tier(a) - tier(b) || badness(b) - badness(a));
}

function segmentsCard({ world, pick, snapshot, segment, name, metric, catalogue }) {
  const tags = Object.keys(snapshot.segments);
  if (!tags.length) return null;
  const [tag, alerts] = [tags.includes(pick.tag) ? pick.tag : null, firing(snapshot)];
  const segments = (tag ? [tag] : tags).flatMap((each) => Object.entries(snapshot.segments[each]).map(([value, windows]) =>
    ({ ...windows[name], tag: each, value, isFiring: alerts.some((alert) => isOf({ tag: each, value }, alert)) })));
  const columns = [...new Set([...headlines(world, snapshot.task), metric].map((each) => each.name))];
  const better = (key) => catalogue.find((each) => each.name === key)?.better;
  const order = sorting(pick, "sort", ["segment", "rows", ...columns], null, (key) => key !== "segment" && better(key) !== "higher");
  const valueOf = (each, key) => {
    if (key === "segment" || key === "rows") return key === "rows" ? each.n : `${each.tag} ${each.value}`;
    return better(key) || each.metrics[key] == null ? each.metrics[key] : Math.abs(each.metrics[key]);
  };
  const sorted = order.key ? order.sort(segments, valueOf) : surestWorstFirst(segments, metric, world.vocabulary.few_rows);
  const shown = sorted.slice(0, MOST_ROWS);
  const drawn = columns.includes(order.key) ? order.key : metric.name;
  // A small segment's last rows reach further back than the model's, so the two do not compare.
  const ownRows = /^\d+$/.test(name);
  const draw = whiskers(shown.map((each) => [each.metrics[drawn], each.intervals[drawn]]), ownRows ? null : snapshot.windows[name].metrics[drawn]);
  const row = (each) => {
    const findings = each.findings.filter(({ code }) => !ORDINARY.has(code));
    return h("tr", { "aria-current": segment?.tag === each.tag && segment.value === each.value && "true" },
      rowHead(segmentLink(each.tag, each.value), each.isFiring && badge("bad", "firing"),
        findings.length > 0 && findingsBadge(findings[0].code.replaceAll("_", " "), findings)),
      countCell(each.n), columns.map((column) => metricCell(each, column)),
      h("td.wide", draw(each.metrics[drawn], each.intervals[drawn])));
  };
  const note = [
    order.key ? [h("a", { href: linkTo({ sort: null }) }, "Put the worst first"), ". "]
      : `First come those that are firing, then those whose ${drawn} is surely worst. `,
    "Bars are 95% intervals. ",
    ownRows ? `Each segment has its own last ${name} rows.` : "The upright line is the whole model.",
    segments.length > shown.length && ` The first ${MOST_ROWS} of ${count(segments.length)} are shown.`,
  ];
  const tools = tags.length > 1 && h("label.menu", "Tag", h("select", { name: "tag", value: tag ?? "" },
    h("option", { value: "" }, "every tag"), tags.map((value) => h("option", { value }, value))));
  const heads = [order.head("segment", false), ...["rows", ...columns].map((key) => order.head(key)), `${drawn}, with its interval`];
  return card("segments", "Segments", { note, tools, size: "full" },
    shown.length ? table("Segments", heads, shown.map(row), ["rows", drawn]) : empty("No row has carried these tags yet."));
}
