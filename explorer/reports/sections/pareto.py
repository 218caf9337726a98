"""The Pareto plot: time per bit against latency, with the margin as colour."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from explorer.reports import wording
from explorer.reports.axes import ALARM, COLOURS, GREY, INK, legend_below, plain_log_ticks, shortened
from explorer.reports.document import Figure, Row
from explorer.reports.numbers import counted
from explorer.reports.sections import timings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Point = tuple[float, float]

_MOST_POINTS = 120  # of one kind; more would only cover each other
_WIDEST_MARGIN = 3  # from here up, margins share a colour


def _predicted(candidate: Row) -> Point:
    return candidate["predicted_seconds"], candidate["predicted_ms_per_bit"]


def _measured(candidate: Row) -> Point:
    return candidate["measured"]["eval_seconds"], candidate["measured"]["ms_per_bit"]


def thinned(points: Sequence[Point], most: int) -> list[Point]:
    """At most `most` points: the first in each cell of a logarithmic grid that is just coarse enough."""
    kept, cell = list(points), 0.002
    while len(kept) > most:
        cells = {(math.log10(x) // cell, math.log10(y) // cell): (x, y) for x, y in reversed(points)}
        kept, cell = list(cells.values()), cell * 1.25
    return kept


def _margin_style(candidate: Row) -> tuple[str, str]:
    """The legend's words and the colour."""
    if candidate["insecure"]:
        return "Insecure parameters", ALARM
    if candidate["margin_rounds"] is None:
        return "Margin unknown", INK
    margin = min(max(0, candidate["margin_rounds"]), _WIDEST_MARGIN)
    words = f"Margin {margin} or more" if margin == _WIDEST_MARGIN else f"Margin {counted(margin, 'round')}"
    return words, (COLOURS[3], COLOURS[4], COLOURS[0], COLOURS[2])[margin]


class _Plot:
    def __init__(self, axes: "Axes") -> None:
        self.axes = axes
        self.legend: dict[str, Any] = {}

    def points(self, points: Sequence[Point], marker: str, colour: str, size: float, filled: bool = False) -> Any:
        style: dict[str, Any] = {
            "markersize": size,
            "markeredgewidth": 0.9,
            "markerfacecolor": colour if filled else "none",
        }
        return self.axes.plot([x for x, _ in points], [y for _, y in points], marker, color=colour, **style)[0]

    def key(self, words: str, marker: str, colour: str, size: float, filled: bool = False) -> None:
        self.legend[words] = self.points([], marker, colour, size, filled)

    def frame(self, points: Sequence[Point]) -> None:
        self.axes.set(xscale="log", yscale="log", xlabel="Latency of one run (s)", ylabel="Time per bit (ms)")
        limits = []
        for axis, values in zip((self.axes.xaxis, self.axes.yaxis), zip(*points, strict=True), strict=True):
            room = max(1.5, (max(values) / min(values)) ** 0.14)
            limits.append((min(values) / room, max(values) * room))
            plain_log_ticks(axis, *limits[-1])
        self.axes.set(xlim=limits[0], ylim=limits[1])
        self.axes.grid()

    def name(self, candidate: Row, words: str, above: bool) -> None:
        point = _measured(candidate) if candidate["measured"] else _predicted(candidate)
        left, right = self.axes.get_xlim()
        side = 1 if point[0] ** 2 < left * right * (right / left) ** 0.3 else -1
        self.axes.annotate(
            words + (" (insecure)" if candidate["insecure"] else ""),
            point,
            (12 * side, 13 if above else -13),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            size=9,
            bbox={"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 1},
            arrowprops={"arrowstyle": "-", "linewidth": 0.6, "shrinkA": 0, "shrinkB": 3, "relpos": (side < 0, 0.5)},
        )


def _draw(axes: "Axes", candidates: Sequence[Row], baseline: str) -> None:
    plot, timed = _Plot(axes), [each for each in candidates if each["measured"]]
    groups: dict[tuple[str, str], list[Point]] = {}
    others = []
    for each in candidates:
        if any(each[flag] for flag in ("pareto", "measured", "baseline", "recommended", "insecure")):
            groups.setdefault(_margin_style(each), []).append(_predicted(each))
        else:
            others.append(_predicted(each))
    plot.points(thinned(others, 4 * _MOST_POINTS), "o", GREY, 2.2).set_markeredgewidth(0.5)
    for (_, colour), points in groups.items():
        plot.points(thinned(points, _MOST_POINTS), "o", colour, 5)
    for each in timed:
        plot.points([_measured(each)], "D", _margin_style(each)[1], 5.5, filled=True).set_markeredgecolor(INK)
    if timed:
        plot.key("Measured", "D", INK, 5, filled=True)
    plot.key("Predicted", "o", INK, 5)
    if others:
        plot.key("Predicted, off the front", "o", GREY, 2.2)
    for words, colour in sorted(groups):
        plot.key(words, "s", colour, 6, filled=True)
    plot.frame([*map(_predicted, candidates), *map(_measured, timed)])
    for each in candidates:
        if each["baseline"]:
            plot.name(each, baseline.removeprefix("the ").capitalize(), above=True)
        elif each["published"] and each["measured"]:
            plot.name(each, shortened(each["design"]), above=True)
        elif each["recommended"]:
            plot.name(each, each["nickname"] or f"Best {each['recommended_for'][0]}", above=False)
    legend_below(axes, list(plot.legend.values()), list(plot.legend), columns=3)


def pareto_figure(name: str, space: str, candidates: Sequence[Row], baseline: str) -> Figure:
    records = [each["measured"] for each in candidates if each["measured"]]
    caption = (
        f"Time per bit against latency, for {counted(len(candidates), 'candidate')} over {space}; lower and further "
        f"left is better. Circles are predictions, for one thread of the {candidates[0]['backend']} back end; "
        "crowded ones are thinned. "
        "Large ones are on the Pareto front of time per bit, latency and margin, or are named or measured. ",
        ("Diamonds are measurements. ", timings.conditions(records)) if records else "Nothing here was measured.",
        wording.lanes_note(candidates),
    )
    return Figure(name, caption, lambda axes: _draw(axes, candidates, baseline), 3.7)
