"""Which webhook each alert goes to. An address is a secret, so no state or error has one."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self
from urllib.parse import urlsplit


class Addresses:
    """A rule's webhook comes before its stream's, and that before the service's."""

    def __init__(self, for_all: object = None) -> None:
        self._addresses: dict[tuple[str | None, str | None], str | None] = {}
        """By stream and rule, where ``None`` stands for all."""
        self._rules: set[tuple[str, str]] = set()
        self._add(None, None, for_all)

    def of(self, stream: str, rule: str) -> str | None:
        places = (stream, rule), (None, rule), (stream, None), (None, None)
        return next((self._addresses[each] for each in places if each in self._addresses), None)

    def take(self, table: Mapping[str, Any], stream: str | None = None) -> dict[str, Any]:
        """Note the webhooks of a table and of its alerts, and return it without them."""
        table = dict(table)
        self._add(stream, None, table.pop("webhook", None))
        if isinstance(rules := table.get("alerts"), list | tuple):
            table["alerts"] = rules = [dict(x) if isinstance(x, Mapping) else x for x in rules]
            for rule in rules:
                if isinstance(rule, dict):
                    self._add(stream, name := str(rule.get("name")), rule.pop("webhook", None))
                    if stream is not None:
                        self._rules.add((stream, name))
        return table

    def keep_removed(self, before: Self) -> None:
        """Whoever heard a rule fire is to hear it end, though a reload has removed the rule."""
        for rule in before._rules - self._rules:
            self._addresses[rule] = before.of(*rule)
            self._rules.add(rule)

    def _add(self, stream: str | None, rule: str | None, address: object) -> None:
        if address is None:
            return
        if not isinstance(address, str) or not (address == "none" or _is_url(address)):
            where = "" if rule is None else f"alert {rule!r}: "
            raise ValueError(f"{where}webhook: expected an http:// or https:// address, or none")
        self._addresses.setdefault((stream, rule), None if address == "none" else address)


def _is_url(text: str) -> bool:
    with suppress(ValueError):
        url = urlsplit(text)
        return bool(re.fullmatch("https?://[!-~]+", text) and url.hostname and url.port != 0)
    return False
