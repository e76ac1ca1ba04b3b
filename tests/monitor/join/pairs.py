"""The rules of the comparison, for the reference: which pairs count, in what order, and how much.

Only `boundary`, the width that a given variation allows, comes from the package.
"""

from dataclasses import dataclass

from streameval.accumulators.comparison import boundary


@dataclass(eq=False)
class Pair:
    champion: object
    challenger: object
    label: object = None  # that with which it is counted
    late: bool = False


class Duel:
    """One challenger's pairs whose turn has come."""

    def __init__(self, task, settings):
        self.task, self.settings = task, settings
        self.pairs = []
        self.history = []  # (pair, the label that it had, the label that it got)

    def take_turn(self, champion, challenger):
        self.pairs.append(Pair(champion, challenger))
        self.bring_up_to_date(self.pairs[-1])

    def relabel(self, id):
        for pair in self.pairs:
            if pair.champion.id is id:
                pair.late |= pair.label is None
                self.bring_up_to_date(pair)

    def bring_up_to_date(self, pair):
        label = pair.champion.id.label
        if pair.champion.state == "scored" and label != pair.label:
            self.history.append((pair, pair.label, label))
            pair.label = label

    def read(self, metrics_of):
        counted = [pair for pair in self.pairs if pair.label is not None]
        late = sum(pair.late for pair in counted)
        waiting = sum(pair.champion.state == "pending" for pair in self.pairs)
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
        half = boundary(self.variation(loss) / max(weights) ** 2) * max(weights) / sum(weights)
        half += min(late, waiting) / len(counted)
        verdict = "better" if mean < -half else "worse" if mean > half else "undecided"
        interval = [max(mean - half, -1), min(mean + half, 1)]
        return entry | {"difference": mean, "interval": interval, "verdict": verdict}

    def variation(self, loss):
        """Each pair is foreseen to be the mean of those before it, and a correction to be 0."""
        total = rows = variation = 0
        for pair, before, after in self.history:
            if weight_of(pair):
                step = self.difference(pair, after, loss)
                if before is None:
                    variation += (step - total / max(rows, 1)) ** 2
                    rows += 1
                else:
                    step -= self.difference(pair, before, loss)
                    variation += step**2
                total += step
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
    return pair.champion.values["weight"]


def has_probabilities(pair):
    scores = [side.values.get("y_score") for side in (pair.champion, pair.challenger)]
    return None not in scores and all(type(s) is float or sum(s.values()) <= 1.05 for s in scores)
