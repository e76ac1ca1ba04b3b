// The confusion matrix, and the classes of a multiclass model.
"use strict";

const MOST_CLASSES = 20;
const MOST_MISTAKES = 8;

/** Rows are true classes. Of many, the chosen one and those with the most rows are shown, and one
 * column has the decisions for all the others, so that each row adds up. With `left_out`, the last
 * class stands for so many. */
function matrix({ classes, counts, left_out }, chosen) {
  const totals = counts.map(sum);
  const weight = (at) => (left_out && at === classes.length - 1 ? -1 : String(classes[at]) === chosen ? Infinity : totals[at]);
  const ranked = classes.map((_, at) => at).sort((a, b) => weight(b) - weight(a));
  const [shown, rest] = [ranked.slice(0, MOST_CLASSES).sort((a, b) => a - b), ranked.slice(MOST_CLASSES)];
  const roomy = shown.length <= 4;
  const cell = (row, value, decided, isRight) => {
    const share = percent(value, totals[row]);
    const title = `${classes[row]} decided as ${decided}: ${share} of its class`;
    return h(`td.${isRight ? "right" : "wrong"}.${value ? "" : "none"}`, { title, vars: { share: Math.sqrt(value / totals[row] || 0) } },
      h("span.value", count(value)), roomy && h("small", share));
  };
  // It comes first, since what is scrolled out of sight is not seen to be missing.
  const others = (row) => {
    const [values, names] = [rest.map((column) => counts[row][column]), rest.map((column) => classes[column])];
    const most = values.indexOf(Math.max(...values));
    return cell(row, sum(values), values[most] ? `another class, most often ${names[most]}` : "another class");
  };
  const heads = shortNames(shown.map((at) => classes[at]), 16);
  const upright = heads.some((head) => head.length > (roomy ? 16 : shown.length > 8 ? 3 : 10));
  return h("div.scroll", { tabindex: 0, role: "group", "aria-label": "Confusion matrix" },
    h(`table.matrix.${roomy ? "roomy" : "dense"}.${upright ? "upright" : ""}`, { vars: { columns: shown.length + (rest.length > 0) } },
      h("thead", h("tr", h("td.corner", "decided →", h("br"), "true ↓"),
        rest.length > 0 && h("th.rest", { scope: "col" }, nameOf(`${count(rest.length - 1 + (left_out ?? 1))} more`)),
        shown.map((at, place) => h("th", { scope: "col", title: classes[at] }, nameOf(heads[place]))))),
      h("tbody", shown.map((row) => h("tr", rowHead(nameOf(classes[row])), rest.length > 0 && others(row),
        shown.map((column) => cell(row, counts[row][column], classes[column], row === column)))))));
}

function confusionCard({ window, snapshot, pick }) {
  const { classes, left_out } = window.confusion;
  const note = classes.length > MOST_CLASSES
    ? `The ${MOST_CLASSES} commonest of ${count(classes.length - 1 + (left_out ?? 1))} classes (choose any other below). The first column has the decisions for the rest.`
    : "As decided. Shading is the share of each true class.";
  const size = snapshot.task === "binary" ? "third" : classes.length > 10 ? "full" : "most";
  return card("confusion", "Confusion matrix", { note, size },
    window.n ? matrix(window.confusion, pick.class) : empty("No scored rows in this window."));
}

function mistakesCard({ window }) {
  const { classes, counts, left_out } = window.confusion;
  const [totals, named] = [counts.map(sum), classes.length - (left_out > 0)];
  const mistakes = counts.flatMap((cells, row) =>
    cells.flatMap((value, column) => (value && row !== column && Math.max(row, column) < named ? { value, row, column } : [])));
  const rows = mistakes.sort((a, b) => b.value - a.value).slice(0, MOST_MISTAKES).map(({ value, row, column }) =>
    h("tr", rowHead(nameOf(classes[row])), h("td.name", nameOf(classes[column])), countCell(value),
      h("td.number", percent(value, totals[row]))));
  return card("mistakes", "Commonest mistakes", { size: classes.length > 10 ? "full" : "third" },
    rows.length ? table("Mistakes", ["True", "Decided", ">Rows", ">Of class"], rows) : empty("None."));
}

function classesCard(view) {
  const columns = ["precision", "recall", "f1", "auc"];
  const order = sorting(view.pick, "classes", ["class", "support", ...columns], "f1", (key) => key === "support");
  const rows = order.sort(view.window.per_class, (each, key) => (key === "class" ? String(each.class) : each[key]));
  const draw = whiskers([[0], [1]]);
  const row = (each) => h("tr",
    rowHead(h("a", { href: linkTo({ class: each.class, threshold: null }), "data-shows": "threshold" }, nameOf(each.class))),
    countCell(each.support), columns.map((name) => metricCell({ metrics: each }, name)),
    h("td.wide", draw(each.f1, each.f1 != null && [0, each.f1] || null)));
  return rows.length > 0 && card("classes", "Classes", { note: "Each against the rest.", size: "full" },
    table("Classes", [order.head("class", false), ...["support", ...columns].map((key) => order.head(key)), "f1, 0 to 1"], rows.map(row), columns.slice(0, 3)));
}
