"""Random settings and events, in which every awkward case is common."""

from collections import deque

CLASSES = ["cat", "dog", 7, 12]


def random_settings(rng, task):
    settings = {
        "task": task,
        "windows": rng.sample(["3", "20", "15s", "15s:settled", "1m", "30s:settled", "all"], 4),
        "segments": rng.sample(
            ["country", "size", "a", "b", "c", "d"], rng.choice([0, 1, 1, 2, 6])
        ),
        "label_timeout": rng.choice([4, 20, 90]),
        "settle_after": rng.choice([2, 10, 30]),
        "max_models": rng.choice([1, 2, 3]),
        "max_segments": rng.choice([1, 2, 100]),
    }
    if rng.random() < 0.75:
        settings["champion"] = rng.choice(["default", "default", "v2"])
    if rng.random() < 0.25:
        settings["default_label"] = "dog" if task == "multiclass" else 0
    if task == "binary" and rng.random() < 0.5:
        settings["threshold"] = 0.3
    if task == "multiclass" and rng.random() < 0.5:
        settings["classes"] = CLASSES
    return settings


class Traffic:
    """One stream's events. They return to the last ``reach`` ids, however old those are."""

    def __init__(self, rng, task, *, reach=12, models=("default", "v2", "v3"), tags=None):
        self.rng, self.task, self.reach, self.models = rng, task, reach, models
        self.tags = tags or {
            "country": ["FR", "DE", "JP", "__other__", "", None],
            "size": [1, 2, "2"],
            **{tag: ["x", None, None] for tag in "abcd"},
        }
        self.weights = rng.choice([[1], [1, 0, 3], [1, 0.1, 2.5]])
        self.probabilities_only = rng.random() < 0.4
        self.retracted = 0.1
        self.ids = 0
        self.sent = deque(maxlen=reach)
        self.stopped_clock = None

    def batch(self, count, now):
        """Half of the batches have the same fields in every event, so they fit typed arrays."""
        shape = self.shape() if self.rng.random() < 0.5 else None
        return [self.event(shape, now) for _ in range(count)]

    def shape(self):
        rng = self.rng
        halves = rng.choice(["prediction"] * 4 + ["label"] * 4 + ["both", "anonymous"])
        odds = {"model": 0.8, "ts": 0.6, "weight": 0.6, "tags": 0.8, "text": 0.5, "y_score": 0.9}
        odds["y_pred"] = 0.2
        return {halves} | {name for name, chance in odds.items() if rng.random() < chance}

    def event(self, shape, now):
        rng = self.rng
        if shape is None and self.sent and rng.random() < 0.2:
            return rng.choice(self.sent)
        shape, event = shape or self.shape(), {}
        if "anonymous" not in shape:
            is_new = rng.random() < (0.15 if "label" in shape else 0.6)
            self.ids += is_new
            id = self.ids - (0 if is_new else rng.randrange(self.reach))
            event["id"] = str(id) if "text" in shape else id
        if "label" in shape and rng.random() < self.retracted:
            event["retract"] = True
        elif "prediction" not in shape:
            event["y_true"] = self.label()
        if "label" not in shape:
            event |= self.prediction(shape)
        if "model" in shape:
            event["model"] = rng.choice(self.models)
        if "ts" in shape:
            event["ts"] = self.time(now)
        if "weight" in shape:
            event["weight"] = rng.choice(self.weights)
        if "tags" in shape:
            event["tags"] = {tag: rng.choice(values) for tag, values in self.tags.items()}
        self.sent.append(event)
        return event

    def label(self):
        choices = {"binary": [0, 1], "multiclass": CLASSES, "regression": [0, 1, -2.5, 1e9]}
        return self.rng.choice(choices[self.task])

    def prediction(self, shape):
        rng = self.rng
        if self.task == "regression":
            return {"y_pred": rng.gauss(0, 3)}
        if "y_score" not in shape and not self.probabilities_only:
            return {"y_pred": self.label()}
        score = rng.random()
        if self.task == "multiclass":
            named = rng.sample(CLASSES, rng.randint(1, 4) if "text" in shape else 4)
            score = {label: rng.random() / len(named) for label in named}
        return {"y_score": score} | ({"y_pred": self.label()} if "y_pred" in shape else {})

    def time(self, now):
        """Quarters of a second, so that times often tie and fall on the edges of steps."""
        self.stopped_clock = self.stopped_clock or now
        if self.rng.random() < 0.08:
            return self.rng.choice(
                [self.stopped_clock, now - 200, now - 4000, now + 300, now + 300.25]
            )
        return now - self.rng.randrange(-2, self.rng.choice([4, 8, 80])) / 4
