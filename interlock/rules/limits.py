"""`rules.limits`: amounts, call rates and bytes. The tools that one entry matches share its allowance."""

import math
import re
from collections import deque
from collections.abc import Sequence

import msgspec

from interlock.calls.globs import tool_matches
from interlock.model.decision import Finding
from interlock.model.rules import Limit
from interlock.model.secret import Origin
from interlock.model.shared import Spent, Tell
from interlock.model.values import Json
from interlock.rules.call import ToolCall
from interlock.rules.findings import fix_yaml, violation, waiver

RULE = "limits"
MAX_WINDOW_ENTRIES = 10_000
"""Past this, the oldest calls are merged and expire late, which errs towards refusing."""

_AMOUNT = re.compile(
    r"(?:[A-Z]{3} ?|[$€£¥] ?)?[-+]?((?:\d{1,3}(?:,\d{3})+|\d{1,30})(?:\.\d{1,30})?)(?: ?[A-Z]{3})?"
)
_Spent = tuple[float, float, float]
"""An amount, a number of calls, and bytes."""
_MEASURES = ("max", "calls", "bytes")


class _Window:
    """What has gone through within `per` seconds, or in the whole session."""

    def __init__(self, per: float | None) -> None:
        self._per = per
        self._entries: deque[tuple[float, _Spent]] = deque()
        self._total: _Spent = (0, 0, 0)

    def total(self, now: float) -> _Spent:
        total = self._total
        for t, spent in self._entries:
            if not self._expired(t, now):
                break
            total = _sum(total, spent, -1)
        return total

    def add(self, now: float, spent: _Spent) -> None:
        self._total = _sum(self.total(now), spent)
        entries = self._entries
        while entries and self._expired(entries[0][0], now):
            entries.popleft()
        entries.append((now, spent))
        if len(entries) > MAX_WINDOW_ENTRIES:
            oldest = entries.popleft()[1]
            entries[0] = (entries[0][0], _sum(entries[0][1], oldest))

    def _expired(self, t: float, now: float) -> bool:
        return self._per is not None and now - t >= self._per


class Limits:
    def __init__(self, tell: Tell) -> None:
        self._tell = tell
        self._last: ToolCall | None = None
        self._limits: Sequence[Limit] = ()
        self._windows: dict[tuple[str, str, float | None], _Window] = {}

    def configure(self, limits: Sequence[Limit]) -> None:
        """A reload that only changes a ceiling keeps the count."""
        self._limits = limits
        self._windows = {_key(one): self._windows.get(_key(one)) or _Window(one.per) for one in limits}

    def check(self, call: ToolCall) -> list[Finding]:
        over = {
            index: found for index, limit in enumerate(self._limits) if (found := self._over(limit, call))
        }
        if not over:
            return []
        index = min(over, key=lambda index: self._limits[index].action == "ask")
        limit, (measure, value) = self._limits[index], next(iter(over[index].items()))
        if all(math.isfinite(value) for found in over.values() for value in found.values()):
            raised = [
                limit_document(one, over.get(position, {})) for position, one in enumerate(self._limits)
            ]
            fix = fix_yaml({"rules": {"limits": {"replace": raised}}})
        else:
            fix = waiver(RULE, call.server, call.tool)
        key = f"rules.limits.{index}.{measure}"
        return [violation(RULE, _message(limit, measure, value), key, fix, limit.action == "ask")]

    def passed(self, call: ToolCall, event: int) -> None:
        self._last = call
        for key, spent in self._spending(call).items():
            self._windows[key].add(call.event.t, spent)
            if any(_key(one) == key and (one.per or one.calls is not None) for one in self._limits):
                self._tell(Spent(Origin(event, call.event.t), *key, spent[0], spent[2]))

    def hear(self, spent: Spent) -> None:
        """Members of a scope share an allowance where their entries agree on tool, argument and period."""
        if window := self._windows.get((spent.tool, spent.argument, spent.per)):
            window.add(spent.origin.t, (spent.amount, 1, spent.size))

    def take_back(self) -> ToolCall:
        """Undo the last `passed`, whose call turns out to come after another member's."""
        assert self._last is not None
        for key, spent in self._spending(self._last).items():
            self._windows[key].add(self._last.event.t, _sum((0, 0, 0), spent, -1))
        return self._last

    def forget(self) -> None:
        self._windows = {key: _Window(key[2]) for key in self._windows}

    def _spending(self, call: ToolCall) -> dict[tuple[str, str, float | None], _Spent]:
        spending = {}
        for limit in self._limits:
            if tool_matches(limit.tool, call.server, call.tool):
                amount, calls, size = _spent(limit, call)
                spending[_key(limit)] = amount if math.isfinite(amount) else 0, calls, size
        return spending

    def _over(self, limit: Limit, call: ToolCall) -> dict[str, float]:
        """Without `per`, `max` and `bytes` hold for each call, and `calls` for the session."""
        if not tool_matches(limit.tool, call.server, call.tool):
            return {}
        earlier = self._windows[_key(limit)].total(call.event.t)
        totals = _sum(_spent(limit, call), earlier if limit.per is not None else (0, earlier[1], 0))
        return {
            measure: total
            for measure, total in zip(_MEASURES, (round(total, 6) for total in totals), strict=True)
            if getattr(limit, measure) is not None and total > getattr(limit, measure)
        }


def _key(limit: Limit) -> tuple[str, str, float | None]:
    return limit.tool, limit.argument, limit.per


def _sum(first: _Spent, second: _Spent, sign: int = 1) -> _Spent:
    return first[0] + sign * second[0], first[1] + sign * second[1], first[2] + sign * second[2]


def _spent(limit: Limit, call: ToolCall) -> _Spent:
    values = _values_named(call.arguments, limit.argument) if limit.argument else []
    size = (
        sum(len(str(value).encode("utf-8", "replace")) for value in values) if limit.argument else call.size
    )
    return sum(map(_amount, values)), 1, size


def _values_named(arguments: Json, name: str) -> list[Json]:
    """At any depth and in any case; `a.b` is a `b` in an `a`."""
    values = []
    suffix = "." + name.lower()
    pending: list[tuple[str, Json]] = [("", arguments)]
    for path, value in pending:
        if isinstance(value, list):
            pending += [(path, item) for item in value]
        elif path.endswith(suffix):
            values += [] if value is None else [value]
        elif isinstance(value, dict):
            pending += [(f"{path[-len(suffix) :]}.{key.lower()}", member) for key, member in value.items()]
    return values


def _amount(value: Json) -> float:
    """Infinite for what is not plainly a number. A negative amount buys no allowance."""
    if isinstance(value, str) and (written := _AMOUNT.fullmatch(value.strip())):
        return float(written[1].replace(",", ""))
    is_number = isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e30
    return float(abs(value)) if is_number else math.inf


def _message(limit: Limit, measure: str, value: float) -> str:
    if math.isinf(value):
        return f"The argument {limit.argument} has a limit, and is not a plain number."
    what = {"max": f"as {limit.argument}", "calls": "calls", "bytes": "bytes"}[measure]
    period = f" within {limit.per:g} seconds" if limit.per is not None else ""
    ceiling = getattr(limit, measure)
    return f"This makes {value:.15g} {what}{period}, and the limit for {limit.tool} is {ceiling:.15g}."


def limit_document(limit: Limit, raised: dict[str, float]) -> Json:
    fields = msgspec.structs.asdict(limit) | raised | {"per": limit.per and f"{limit.per:.15g}s"}
    return {
        key: int(value) if isinstance(value, float) and value.is_integer() else value
        for key, value in fields.items()
        if value not in (None, "") and (key, value) != ("action", "block")
    }
