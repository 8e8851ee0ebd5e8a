"""A sweep's curves as SVG: each gain beside its cost, with their 95% intervals."""

import math
from collections.abc import Iterator, Sequence

from interlock.replay.metrics import Metric, Tally
from interlock.replay.sweep import Sweep, as_yaml
from interlock.report.replay.markup import Markup, tag
from interlock.report.replay.wording import rate_in_full

WIDTH, HEIGHT = 520, 260
LEFT, RIGHT, TOP, BOTTOM = 54, 506, 26, 230
MAX_LABELS = 10
MAX_LABEL_LENGTH = 12
_INSET = 22


def _x(index: int, count: int) -> float:
    """Values are evenly spaced, in the order given: they need not be numbers."""
    share = index / (count - 1) if count > 1 else 0.5
    return round(LEFT + _INSET + share * (RIGHT - LEFT - 2 * _INSET), 1)


def _y(fraction: float) -> float:
    return round(BOTTOM - fraction * (BOTTOM - TOP), 1)


def _axes(names: Sequence[str], best: int | None) -> Iterator[Markup]:
    for quarter in range(5):
        y = _y(quarter / 4)
        yield tag("line.grid", x1=LEFT, x2=RIGHT, y1=y, y2=y)
        yield tag("text", f"{quarter * 25}%", x=LEFT - 8, y=y + 4, text_anchor="end")
    for index in range(0, len(names), math.ceil(len(names) / MAX_LABELS)):
        name = (
            names[index]
            if len(names[index]) <= MAX_LABEL_LENGTH
            else names[index][: MAX_LABEL_LENGTH - 1] + "…"
        )
        yield tag("text", name, x=_x(index, len(names)), y=BOTTOM + 20, text_anchor="middle")
    if best is not None:
        x = _x(best, len(names))
        yield tag("line.best", x1=x, x2=x, y1=TOP - 4, y2=BOTTOM)
        yield tag(
            "text", "recommended", x=min(max(x, LEFT + 40), RIGHT - 34), y=TOP - 10, text_anchor="middle"
        )


def _tone(metric: Metric) -> str:
    return "gain" if metric.higher_is_better else "cost"


def _series(metric: Metric, names: Sequence[str], tallies: Sequence[Tally]) -> Markup:
    rates = [tally.rate(metric) for tally in tallies]
    xs = [_x(index, len(rates)) for index in range(len(rates))]
    lows, highs = (
        [f"{x},{_y(rate.interval[end])}" for x, rate in zip(xs, rates, strict=True)] for end in (0, 1)
    )
    points = (
        tag(
            "circle",
            tag(
                "title",
                f"{metric.title} at {name}: {rate_in_full(rate)}",
            ),
            cx=x,
            cy=_y(rate.fraction),
            r=4 if len(rates) <= 2 * MAX_LABELS else 2,
        )
        for name, x, rate in zip(names, xs, rates, strict=True)
    )
    line = " ".join(f"{x},{_y(rate.fraction)}" for x, rate in zip(xs, rates, strict=True))
    band = " ".join(highs + lows[::-1])
    return tag(f"g.{_tone(metric)}", tag("polygon", points=band), tag("polyline", points=line), *points)


def curve(metrics: Sequence[Metric], sweep: Sweep, tallies: Sequence[Tally], best: int | None) -> Markup:
    names = list(map(as_yaml, sweep.values))
    drawing = tag(
        "svg",
        *_axes(names, best),
        *(_series(metric, names, tallies) for metric in metrics),
        viewBox=f"0 0 {WIDTH} {HEIGHT}",
        role="img",
        aria_label=f"{' and '.join(metric.title for metric in metrics)} by {sweep.key}",
    )
    legend = (tag(f"span.key.{_tone(metric)}", metric.title) for metric in metrics)
    return tag("figure", tag("figcaption", *legend), drawing)
