"""The service's rules for ids, over a whole log at once and with no timeout.

A row's ``place`` is its order of arrival, and a row without a time is later than any with one.
"""

from collections.abc import Iterator

from streameval.values import shown

from .log import Log
from .problems import MOST_SHOWN
from .rows import Rows, array


def store(log: Log) -> None:
    """Reads the log into the table ``events``. A ``fresh`` row has a prediction, which is not
    known to repeat another."""
    tags = "".join(f", tag{at} VARCHAR" for at in range(len(log.inputs.segments)))
    with log.space.db.cursor() as db:
        db.execute(f"""
            CREATE TABLE events (place BIGINT, stream SMALLINT, model SMALLINT, id VARCHAR,
                ts DOUBLE, y_true DOUBLE, y_pred DOUBLE, y_score DOUBLE, weight DOUBLE,
                classes INTEGER[], scores DOUBLE[], fresh BOOLEAN {tags})""")
        for rows in log.read():
            batch = rows.to_arrow().append_column("fresh", [rows.predicts()])
            db.from_arrow(batch).query("batch", "INSERT INTO events BY NAME FROM batch")
    # From here on ``place`` holds the order, and keeping it besides would take memory.
    log.space.db.execute("SET preserve_insertion_order = false")


def join(log: Log, threshold: float) -> tuple[dict[int, dict[str, int]], Iterator[Rows]]:
    """Each stream's counts of labels, and each prediction once with the label that stands."""
    store(log)
    log.space.progress("joining by id", None)
    _find_repeats(log, threshold)
    _refuse_conflicts(log)
    _settle_labels(log)
    query = """
        SELECT events.* EXCLUDE (id) REPLACE (coalesce(labels.y_true, events.y_true) AS y_true)
        FROM events LEFT JOIN labels USING (stream, id)
        WHERE fresh ORDER BY place"""
    return _count(log), map(Rows.from_arrow, log.space.batches(query, log.batch_size, "scoring"))


def _find_repeats(log: Log, threshold: float) -> None:
    """The predictions after a model's first for an id, and whether each equals that first."""
    score = "1 / (1 + exp(least(-y_score, 700)))" if log.inputs.logits else "y_score"
    decision = f"""coalesce(y_pred, ({score} >= '{threshold!r}'::DOUBLE)::DOUBLE,
        classes[list_position(scores, list_max(scores))])"""
    log.space.db.execute(f"""
        CREATE TABLE repeats AS
        WITH predictions AS NOT MATERIALIZED (FROM events WHERE id IS NOT NULL AND fresh),
        several AS (
            SELECT stream, id, model FROM predictions GROUP BY ALL HAVING count(*) > 1),
        said AS (
            SELECT place, stream, id, model, struct_pack(
                d := {decision}, y_score, w := coalesce(weight, 1),
                c := coalesce(classes, []), s := coalesce(scores, [])) AS prediction
            FROM predictions SEMI JOIN several USING (stream, id, model))
        SELECT place, id, prediction IS NOT DISTINCT FROM first_value(prediction) OVER own AS same
        FROM said
        WINDOW own AS (PARTITION BY stream, id, model ORDER BY place)
        QUALIFY row_number() OVER own > 1;

        UPDATE events SET fresh = false WHERE place IN (SELECT place FROM repeats)""")


def _refuse_conflicts(log: Log) -> None:
    """Such a row is refused whole, with its label."""
    conflicts = "FROM repeats WHERE NOT same"
    for batch in log.space.batches(
        f"SELECT place, id {conflicts} ORDER BY place", 65536, "joining"
    ):
        words = [
            f"id is {shown(id)}: this model has made a different prediction for it "
            "(if ids are not unique, leave them out with --column id=)"
            for id in batch["id"][:MOST_SHOWN].to_pylist()
        ]
        log.problems.add("id_conflict", array(batch["place"], 0), words.__getitem__)
    log.space.db.execute(f"DELETE FROM events WHERE place IN (SELECT place {conflicts})")


def _settle_labels(log: Log) -> None:
    """``labels`` has each id's label, and ``corrections`` the rows whose label
    differed from the one that stood when they came."""
    log.space.db.execute("""
        CREATE TABLE labels AS
        SELECT stream, id, min(y_true) AS y_true, min(y_true) <> max(y_true) AS contested,
            bool_or(fresh) AS matched,
            arg_min(fresh::INT, CASE WHEN y_true IS NOT NULL THEN place END) = 1 AS first_fresh
        FROM events WHERE id IS NOT NULL GROUP BY ALL HAVING min(y_true) IS NOT NULL;

        CREATE TABLE contests AS
        SELECT stream, id, place, fresh, y_true, max((coalesce(ts, 'inf'), place, y_true))
            OVER (PARTITION BY stream, id ORDER BY place ROWS UNBOUNDED PRECEDING)[3] AS standing
        FROM events SEMI JOIN (FROM labels WHERE contested) USING (stream, id)
        WHERE y_true IS NOT NULL;

        CREATE TABLE corrections AS
        SELECT stream, fresh FROM contests
        QUALIFY y_true <> lag(standing) OVER (PARTITION BY stream, id ORDER BY place);

        UPDATE labels SET y_true = last.standing
        FROM (SELECT stream, id, arg_max(standing, place) AS standing FROM contests GROUP BY ALL)
            AS last
        WHERE labels.stream = last.stream AND labels.id = last.id""")


def _count(log: Log) -> dict[int, dict[str, int]]:
    """A row with no new prediction is a duplicate, unless its label is a first or differs."""
    sums = {
        "labels": """SELECT stream, 1 AS n FROM labels UNION ALL
            SELECT stream, 1 FROM events WHERE id IS NULL AND y_true IS NOT NULL""",
        "corrected": "SELECT stream, 1 AS n FROM corrections",
        "duplicates": """SELECT stream, 1 AS n FROM events WHERE NOT fresh
            UNION ALL SELECT stream, -1 FROM labels WHERE NOT first_fresh
            UNION ALL SELECT stream, -1 FROM corrections WHERE NOT fresh""",
        "unmatched_labels": "SELECT stream, 1 AS n FROM labels WHERE NOT matched",
    }
    counts: dict[int, dict[str, int]] = {}
    for name, terms in sums.items():
        found = log.space.db.execute(f"SELECT stream, sum(n) FROM ({terms}) GROUP BY ALL")
        for stream, count in found.fetchall():
            counts.setdefault(stream, {})[name] = count
    return counts
