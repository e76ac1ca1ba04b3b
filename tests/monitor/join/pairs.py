"""The rules of the comparison, for the reference: which pairs count, in what order, and how much.

The interval and the verdict are left to the simulations.
"""

from dataclasses import dataclass

from tests.monitor.join.room import chance


@dataclass(eq=False)
class Pair:
    champion: object
    challenger: object
    label: object = None  # that with which it is counted


class Duel:
    """One challenger's pairs whose turn has come."""

    def __init__(self, task, settings):
        self.task, self.settings = task, settings
        self.pairs = []
        self.late = 0

    def take_turn(self, champion, challenger):
        self.pairs.append(Pair(champion, challenger))
        self.bring_up_to_date(self.pairs[-1])

    def relabel(self, id):
        for pair in self.pairs:
            if pair.champion.id is id:
                self.bring_up_to_date(pair, late=True)

    def bring_up_to_date(self, pair, late=False):
        scored = pair.champion.state == pair.challenger.state == "scored"
        label = pair.champion.id.label if scored else None
        if label != pair.label:
            self.late += late and pair.label is None and is_overdue(pair)
            pair.label = label

    def read(self, metrics_of):
        counted = [pair for pair in self.pairs if pair.label is not None]
        late = self.late
        waiting = sum(
            pair.champion.state == pair.challenger.state == "pending" and is_overdue(pair)
            for pair in self.pairs
        )
        weighed = [pair for pair in counted if weight_of(pair)]
        loss = "mae" if self.task == "regression" else "zero_one"
        proper = list(filter(has_probabilities, weighed))
        if loss == "zero_one" and 2 * len(proper) >= len(weighed):
            loss, weighed = "brier", proper
        entry = {"n": len(counted), "late": late, "waiting": waiting, "loss": loss}
        for key, side in [("metrics", "challenger"), ("champion_metrics", "champion")]:
            rows = [(p.label, getattr(p, side).values | {"weight": weight_of(p)}) for p in counted]
            entry[key] = metrics_of(rows)
        if not weighed:
            return entry | {"difference": None}
        total = sum(self.difference(pair, loss) for pair in weighed)
        return entry | {"difference": total / sum(map(weight_of, weighed))}

    def difference(self, pair, loss):
        sides = pair.challenger, pair.champion
        ours, theirs = (self.loss(each.values, pair.label, loss) for each in sides)
        return weight_of(pair) * (ours - theirs)

    def loss(self, values, label, loss):
        score = values.get("y_score")
        if loss == "mae":
            return abs(values["y_pred"] - label)
        if loss == "zero_one":
            return (values["y_pred"] if "y_pred" in values else self.decision(score)) != label
        if self.task == "binary":
            return (score - label) ** 2
        return min(sum((p - (c == label)) ** 2 for c, p in ({label: 0} | score).items()) / 2, 1)

    def decision(self, score):
        if self.task == "binary":
            return score >= self.settings.get("threshold", 0.5)
        return max(score, key=score.get)


def is_overdue(pair):
    return pair.champion.overdue and pair.challenger.overdue


def weight_of(pair):
    level = max(pair.champion.level, pair.challenger.level)
    return pair.champion.sent["weight"] / chance(level)


def has_probabilities(pair):
    scores = [side.values.get("y_score") for side in (pair.champion, pair.challenger)]
    return None not in scores and all(type(s) is float or sum(s.values()) <= 1.05 for s in scores)
