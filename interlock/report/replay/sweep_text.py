"""A sweep as a table, a bar chart and a recommendation."""

from itertools import groupby

from msgspec import Struct

from interlock.replay.metrics import METRICS, Metric, Tally, moving_metrics
from interlock.replay.results import Results
from interlock.replay.sweep import Sweep, as_yaml
from interlock.report.replay.terminal import Terminal
from interlock.report.replay.wording import rate_in_full, rate_text

MAX_UNFOLDED_VALUES = 16
BAR_WIDTH = 40
_ALWAYS_SHOWN = METRICS[:4]


class _Row(Struct, frozen=True):
    name: str
    tally: Tally
    recommended: bool


def _rows(sweep: Sweep, tallies: list[Tally], best: int | None) -> list[_Row]:
    """In a long sweep, neighbours that score the same share a row."""

    def likeness(index: int) -> object:
        folds = len(tallies) > MAX_UNFOLDED_VALUES and index != best
        return [tallies[index].rate(metric) for metric in METRICS] if folds else index

    rows = []
    for _, run in groupby(range(len(tallies)), likeness):
        first, *others = run
        name = "..".join(as_yaml(sweep.values[index]) for index in [first, *others[-1:]])
        rows.append(_Row(name, tallies[first], first == best))
    return rows


def _chart(out: Terminal, metric: Metric, rows: list[_Row]) -> None:
    out.heading(metric.title, "higher is better" if metric.higher_is_better else "lower is better")
    name_width = max(len(row.name) for row in rows)
    width = max(10, min(BAR_WIDTH, out.width - name_width - 14))
    full, empty = "#." if out.ascii_only else "█·"
    for row in rows:
        rate = row.tally.rate(metric)
        filled = max(round(rate.fraction * width), bool(rate.count))
        out.line(
            f"  {row.name:>{name_width}} ",
            (full * filled, "green" if metric.higher_is_better else "red"),
            (empty * (width - filled), "dim"),
            f" {rate_text(rate):>5}" + " *" * row.recommended,
        )


def print_sweep(out: Terminal, results: Results, sweep: Sweep) -> None:
    best = results.recommendation()
    rows = _rows(sweep, results.swept, best.index if best else None)
    moving = moving_metrics(results.swept)
    shown = [metric for metric in METRICS if metric in _ALWAYS_SHOWN or metric in moving]
    out.heading(f"Sweep of {sweep.key}", "count, rate and 95% interval")
    out.table(
        ["Value", *(metric.title for metric in shown)],
        [
            [row.name + " *" * row.recommended, *(rate_in_full(row.tally.rate(metric)) for metric in shown)]
            for row in rows
        ],
        bold_row=next((index for index, row in enumerate(rows) if row.recommended), None),
    )
    for metric in moving or [metric for metric in shown[2:4] if rows[0].tally.rate(metric).total]:
        _chart(out, metric, rows)
    out.line()
    if best is None:
        out.line("No value can be recommended, because no session is labelled benign or malicious.")
        return
    out.line((f"* Recommended: {as_yaml(sweep.values[best.index])}", "bold green"))
    for sentence in best.reasons:
        out.line(f"  {sentence}")
    out.line("  Your policy already has this value:" if best.is_current else "  Put this in your policy:")
    out.line(f"    {best.policy_line}")
