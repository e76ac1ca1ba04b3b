"""What a monitor shows of one model. It encodes as strict JSON, where undefined is null."""

from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType

from streameval.accumulators.base import Finding as Finding
from streameval.accumulators.verdicts import Loss, Verdict

Metrics = dict[str, float | None]
Ends = list[float] | None
"""Those of a 95% interval."""
Weight = int | float
State = Literal["ok", "firing", "no_data"]

MOST_CLASSES = 100
"""A live window lists so many classes: the most confused, and the commonest."""


class Confusion(Struct, frozen=True):
    classes: list[Any]
    counts: list[list[Weight]]
    """A row for each true class."""
    left_out: int | UnsetType = UNSET
    """So many classes share the last row and column."""


class Curve(Struct, frozen=True):
    thresholds: list[float]
    fp: list[Weight]
    tp: list[Weight]
    below: list[float | None]
    """The highest score under each threshold. Any threshold between the two has the same counts."""


class Calibration(Struct, frozen=True):
    prob_true: list[float]
    prob_pred: list[float]
    weights: list[Weight]
    ece: float
    ece_error: float


class BestThreshold(Struct, frozen=True):
    threshold: float
    metrics: Metrics
    below: float | None


class Predicted(Struct, frozen=True, gc=False):
    """Of all the predictions, with labels or without. Weights play no part."""

    n: int
    mean_score: float | UnsetType | None = UNSET
    positive_rate: float | UnsetType | None = UNSET
    mean_prediction: float | UnsetType | None = UNSET
    class_shares: dict[str, float] | UnsetType = UNSET


class Drift(Struct, frozen=True, gc=False):
    value: float
    limit: float


class Distribution(Struct, frozen=True):
    bins: list[Any]
    """The least value in each, or for multiclass its class."""
    shares: list[float]
    usual: list[float]


class Estimate(Struct, frozen=True):
    metrics: Metrics
    intervals: dict[str, Ends]


class Explains(Struct, frozen=True):
    within: float
    mix: float


class Window(Struct, frozen=True, kw_only=True):
    """The rows of one window or period. A field that does not apply to it is left out."""

    n: int
    pending: int | UnsetType = UNSET
    expired: int | UnsetType = UNSET
    start: float | UnsetType = UNSET
    end: float | UnsetType = UNSET
    metrics: Metrics
    intervals: dict[str, Ends]
    findings: list[Finding]
    predictions: Predicted | UnsetType | None = UNSET
    drift: Drift | UnsetType | None = UNSET
    distribution: Distribution | UnsetType = UNSET
    estimate: Estimate | UnsetType | None = UNSET
    confusion: Confusion | UnsetType = UNSET
    curve: Curve | UnsetType | None = UNSET
    calibration: Calibration | UnsetType | None = UNSET
    best_threshold: BestThreshold | UnsetType | None = UNSET
    per_class: list[dict[str, Any]] | UnsetType = UNSET


class Period(Struct, frozen=True):
    model: str
    segment: dict[str, str] | None
    start: float
    end: float
    n: int
    pending: int
    settled: bool
    """Whether it is over, and no label is still expected for it."""
    metrics: Metrics
    intervals: dict[str, Ends]
    predictions: Predicted | None = None
    drift: Drift | None = None
    estimate: Estimate | None = None
    explains: Explains | UnsetType | None = UNSET


class Compared(Struct, frozen=True):
    """A model against the champion, on the rows that both scored."""

    champion: str
    n: int
    late: int
    waiting: int
    left_out: int
    verdict: Verdict
    reason: str
    loss: Loss
    difference: float | None
    interval: Ends
    metrics: Metrics
    champion_metrics: Metrics


class Alert(Struct, frozen=True):
    name: str
    stream: str
    model: str
    segment: dict[str, str] | None
    state: State
    stale: bool
    """Whether it is firing, and has no data to go by."""
    reason: str
    turning: State | None
    value: float | None
    interval: Ends
    start: float | None
    end: float | None
    """Of the span that was judged, for a time window."""
    time: float
    since: float
    rule: dict[str, Any]
    was: State | UnsetType = UNSET
    """The state that it left, in a report of a change."""


class Snapshot(Struct, kw_only=True):
    """It shares its windows' contents with later snapshots, so those are not to be changed."""

    version: int = 1
    stream: str
    model: str
    task: str
    time: float
    windows: dict[str, Window]
    segments: dict[str, dict[str, dict[str, Window]]]
    """By tag, value and window."""
    counters: dict[str, int]
    timezone: str = "UTC"
    threshold: float | None = None
    settle_after: float | None = None
    label_delay: dict[str, dict[str, float]] = {}
    last_prediction: float | None = None
    last_label: float | None = None
    comparison: Compared | None = None
    findings: list[Finding] = []
    alerts: list[Alert] = []
