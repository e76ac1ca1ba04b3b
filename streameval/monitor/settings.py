"""A monitor's settings, checked."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple, Self

import msgspec

from streameval._kernels.input.classes import Label, canonical
from streameval._kernels.input.errors import shown
from streameval._kernels.input.fields import check_name
from streameval._kernels.windows.stream import MOST_TAGS
from streameval.accumulators import Accumulator, accumulator_for
from streameval.accumulators.verdicts import Loss, check_loss
from streameval.monitor.rules import Rule, check_rules
from streameval.windows.calendar import time_zone
from streameval.windows.durations import Duration, parse_duration

DEFAULT_WINDOWS = ("1000", "1h", "1h:settled", "all")
DEFAULT_LABEL_TIMEOUT = "90d"
DEFAULT_MAX_IDS = 10_000_000

MAX_WINDOWS = 32
MAX_TAGS = MOST_TAGS


class WindowSpec(NamedTuple):
    name: str
    kind: Literal["count", "time", "settled", "all"]
    size: float = 0
    """Rows, or seconds."""


def parse_window(name: object, *, all_settle: bool = False) -> WindowSpec:
    """``1000``, ``1h``, ``1h:settled`` or ``all``."""
    text = str(name).strip() if type(name) is int or isinstance(name, str) else ""
    if text == "all":
        return WindowSpec(text, "all")
    if re.fullmatch(r"[1-9][0-9]{0,14}", text):
        return WindowSpec(text, "count", int(text))
    if match := re.fullmatch(r"([0-9.]+ ?[a-z]+)(:settled)?", text):
        kind: Literal["settled", "time"] = "settled" if match[2] or all_settle else "time"
        return WindowSpec(text, kind, parse_duration(match[1], "a window"))
    raise ValueError(
        f"a window is {shown(name)}: expected a count of rows (1000), a duration (5m), "
        "a settled duration (1h:settled) or all"
    )


class ModelSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What one model has in place of its stream's."""

    threshold: float


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Those of one stream, as a `Monitor` takes them. `of` checks them and gives each one
    spelling, with none left out, so that no later default can alter what was stored."""

    task: str
    windows: tuple[str, ...] = DEFAULT_WINDOWS
    segments: tuple[str, ...] = ()
    threshold: float | None = None
    classes: tuple[bool | Label, ...] | None = None
    logits: bool = False
    ignore: Label | None = None
    label_timeout: float = parse_duration(DEFAULT_LABEL_TIMEOUT)
    settle_after: float | Literal["auto"] = "auto"
    default_label: bool | Label | None = None
    max_models: int = 100
    max_segments: int = 100
    champion: str | None = None
    alerts: tuple[Rule, ...] = ()
    timezone: str = "UTC"
    loss: Loss | None = None
    models: dict[str, ModelSettings] = {}

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Raises ValueError for a bad one. None is the default."""
        raw = cls(**{k: v for k, v in given.items() if v is not None or k == "task"})
        encoder = raw.accumulator()._encoder
        specs = check_windows(raw.windows, all_settle=raw.settles_all)
        tags = check_segments(raw.segments)
        kinds = {spec.name: spec.kind for spec in specs}
        if (label := raw.default_label) is not None:
            if given.get("label_timeout") is None:
                raise ValueError(
                    "default_label needs a label_timeout: how long to wait before the default is "
                    "taken"
                )
            if encoder.ignore is not None and canonical(label) == encoder.ignore:
                raise ValueError("default_label cannot be the label that `ignore` leaves out")
            encoded = encoder.encode_label("default_label", label)
            label = encoded if raw.task == "regression" else canonical(label)
        return cls(
            task=raw.task,
            windows=tuple(kinds),
            segments=tags,
            label_timeout=parse_duration(raw.label_timeout, "label_timeout"),
            settle_after=check_wait(raw.settle_after),
            timezone=raw.timezone if raw.timezone == "UTC" else time_zone(raw.timezone).key,
            default_label=label,
            max_models=check_count("max_models", raw.max_models),
            max_segments=check_count("max_segments", raw.max_segments),
            champion=None if raw.champion is None else check_name("champion", raw.champion),
            loss=check_loss(raw.task, raw.loss),
            alerts=check_rules(
                listed("alerts", raw.alerts), raw.task, kinds, tags, raw.settles_all
            ),
            models=check_models(raw),
            **encoder.settings,
        )

    @property
    def settles_all(self) -> bool:
        """Whether every time window is a settled one."""
        return self.default_label is not None

    def accumulator(self) -> Accumulator:
        """An empty one for the task."""
        return accumulator_for(self.task, self.threshold, self.classes, self.logits, self.ignore)

    def window_specs(self) -> tuple[WindowSpec, ...]:
        return _specs(self.windows, self.settles_all)

    def meaning(self) -> dict[str, object]:
        """Those that cannot change under stored numbers."""
        of_task = self.accumulator()._meaning()
        of_task.pop("threshold", None)
        return {"task": self.task, **of_task, "default_label": self.default_label}


@lru_cache
def _specs(windows: tuple[str, ...], all_settle: bool) -> tuple[WindowSpec, ...]:
    return check_windows(windows, all_settle=all_settle)


def check_windows(windows: Iterable[object], *, all_settle: bool) -> tuple[WindowSpec, ...]:
    specs = [parse_window(name, all_settle=all_settle) for name in listed("windows", windows)]
    if not 0 < len(specs) <= MAX_WINDOWS:
        raise ValueError(f"windows has {len(specs)} entries: give 1 to {MAX_WINDOWS}")
    return tuple(dict.fromkeys(specs))


def check_segments(segments: Iterable[object]) -> tuple[str, ...]:
    tags = [check_name("a tag in segments", tag) for tag in listed("segments", segments)]
    if len(tags) > MAX_TAGS:
        raise ValueError(f"segments has {len(tags)} tags, over the limit of {MAX_TAGS}")
    return tuple(dict.fromkeys(tags))


def check_models(raw: Settings) -> dict[str, ModelSettings]:
    if not isinstance(raw.models, Mapping):
        raise ValueError(f"models is {shown(raw.models)}: expected a table for each model")
    checked = {}
    for model, given in raw.models.items():
        own: Any = msgspec.structs.asdict(given) if isinstance(given, ModelSettings) else given
        try:
            if not isinstance(own, Mapping) or own.get("threshold") is None or len(own) > 1:
                has = ", ".join(map(shown, own)) if isinstance(own, Mapping) else shown(own)
                raise ValueError(f"it has {has or 'nothing'}: expected a threshold, and no more")
            encoder = accumulator_for(raw.task, own["threshold"], None, raw.logits)._encoder
            checked[check_name("its name", model)] = ModelSettings(encoder.settings["threshold"])
        except ValueError as error:
            raise ValueError(f"model {shown(model)}: {error}") from None
    return checked


def check_wait(value: Duration) -> float | Literal["auto"]:
    is_auto = isinstance(value, str) and value == "auto"
    return "auto" if is_auto else parse_duration(value, "settle_after")


def check_count(setting: str, value: object) -> int:
    """Models and segments are numbered in 16 bits."""
    if type(value) is not int or not 1 <= value <= 65_000:
        raise ValueError(f"{setting} is {shown(value)}: expected a count from 1 to 65,000")
    return value


def listed(setting: str, values: Iterable[object]) -> list[object]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise ValueError(f"{setting} is {shown(values)}: expected a list")
    return list(values)
