"""The rules of the comparison, for the reference: which pairs count, in what order, and how much.

Only `boundary`, the width that a given variation allows, comes from the package.
"""

from dataclasses import dataclass

from streameval.accumulators.comparison import boundary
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
        self.history = []  # (pair, the label that it had, the label that it got, its weight)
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
            self.history.append((pair, pair.label, label, weight_of(pair)))
            self.late += late and pair.label is None
            pair.label = label

    def read(self, metrics_of):
        counted = [pair for pair in self.pairs if pair.label is not None]
        late = self.late
        waiting = sum(
            pair.champion.state == pair.challenger.state == "pending" for pair in self.pairs
        )
        weighed = [pair for pair in counted if weight_of(pair)]
        loss = "smaller_error" if self.task == "regression" else "zero_one"
        if loss == "zero_one" and all(map(has_probabilities, weighed)):
            loss = "brier"
        entry = {"n": len(counted), "late": late, "waiting": waiting, "loss": loss}
        for key, side in [("metrics", "challenger"), ("champion_metrics", "champion")]:
            rows = [(p.label, getattr(p, side).values | {"weight": weight_of(p)}) for p in counted]
            entry[key] = metrics_of(rows)
        if not weighed:
            return entry | {"difference": None, "interval": None, "verdict": "undecided"}

        weights = [weight_of(pair) for pair in weighed]
        mean = sum(self.difference(pair, pair.label, loss) for pair in weighed) / sum(weights)
        heaviest = max(weight for *_, weight in self.history)
        half = boundary(self.variation(loss) / heaviest**2) * heaviest / sum(weights)
        half += min(late, waiting) / len(counted)
        verdict = "better" if mean < -half else "worse" if mean > half else "undecided"
        interval = [max(mean - half, -1), min(mean + half, 1)]
        return entry | {"difference": mean, "interval": interval, "verdict": verdict}

    def variation(self, loss):
        """Each pair is foreseen to be the mean of those before it, and a correction to be 0."""
        total = rows = variation = 0
        for pair, before, after, weight in self.history:
            if weight and (loss != "brier" or has_probabilities(pair)):
                gained, lost = (
                    0 if x is None else self.difference(pair, x, loss) * weight / weight_of(pair)
                    for x in (after, before)
                )
                variation += (gained - (total / max(rows, 1) if before is None else lost)) ** 2
                total += gained - lost
            rows += bool(weight) * ((before is None) - (after is None))
        return variation

    def difference(self, pair, label, loss):
        ours, theirs = (self.loss(p.values, label, loss) for p in (pair.challenger, pair.champion))
        if loss == "smaller_error":
            return weight_of(pair) * ((ours > theirs) - (ours < theirs))
        return weight_of(pair) * (ours - theirs)

    def loss(self, values, label, loss):
        score = values.get("y_score")
        if loss == "smaller_error":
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


def weight_of(pair):
    level = max(pair.champion.level, pair.challenger.level)
    return pair.champion.sent["weight"] / chance(level)


def has_probabilities(pair):
    scores = [side.values.get("y_score") for side in (pair.champion, pair.challenger)]
    return None not in scores and all(type(s) is float or sum(s.values()) <= 1.05 for s in scores)
