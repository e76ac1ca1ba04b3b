// The confusion matrix, and the classes of a multiclass model.
"use strict";

const MOST_CLASSES = 20;
const MOST_MISTAKES = 8;

/** Rows are true classes. Of many, those with the most rows are shown. */
function matrix({ classes, counts }) {
  const totals = counts.map(sum);
  const shown = classes.map((_, at) => at).sort((a, b) => totals[b] - totals[a])
    .slice(0, MOST_CLASSES).sort((a, b) => a - b);
  const roomy = shown.length <= 4;
  const cell = (row, column) => {
    const [value, share] = [counts[row][column], percent(counts[row][column], totals[row])];
    const title = `${classes[row]} decided as ${classes[column]}: ${share} of its class`;
    const vars = { share: Math.sqrt(value / totals[row] || 0) };
    return h(`td.${row === column ? "right" : "wrong"}.${value ? "" : "none"}`, { title, vars },
      h("span.value", count(value)), roomy && h("small", share));
  };
  return h("div.scroll", { tabindex: 0, role: "group", "aria-label": "Confusion matrix" },
    h(`table.matrix.${roomy ? "roomy" : ""}`, { vars: { columns: shown.length } },
      h("thead", h("tr", h("td.corner", "decided →", h("br"), "true ↓"),
        shown.map((at) => h("th", { scope: "col", title: classes[at] }, nameOf(classes[at]))))),
      h("tbody", shown.map((row) => h("tr", rowHead(nameOf(classes[row])), shown.map((column) => cell(row, column)))))));
}

function confusionCard({ window, snapshot }) {
  const { classes } = window.confusion;
  const note = classes.length > MOST_CLASSES
    ? `The ${MOST_CLASSES} commonest of ${count(classes.length)} classes.`
    : "As decided. Shading is the share of each true class.";
  const size = snapshot.task === "binary" ? "third" : classes.length > 10 ? "full" : "most";
  return card("confusion", "Confusion matrix", { note, size },
    window.n ? matrix(window.confusion) : empty("No scored rows in this window."));
}

function mistakesCard({ window }) {
  const { classes, counts } = window.confusion;
  const totals = counts.map(sum);
  const mistakes = counts.flatMap((cells, row) =>
    cells.flatMap((value, column) => (value && row !== column ? { value, row, column } : [])));
  const rows = mistakes.sort((a, b) => b.value - a.value).slice(0, MOST_MISTAKES).map(({ value, row, column }) =>
    h("tr", rowHead(nameOf(classes[row])), h("td", nameOf(classes[column])), countCell(value),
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
    rowHead(each.curve ? h("a", { href: linkTo({ class: each.class, threshold: null }) }, nameOf(each.class)) : nameOf(each.class)),
    countCell(each.support), columns.map((name) => metricCell({ metrics: each }, name)),
    h("td.wide", draw(each.f1, each.f1 != null && [0, each.f1] || null)));
  return rows.length > 0 && card("classes", "Classes", { note: "Each against the rest.", size: "full" },
    table("Classes", [order.head("class", false), ...["support", ...columns].map((key) => order.head(key)), "f1, 0 to 1"], rows.map(row), columns.slice(0, 3)));
}
