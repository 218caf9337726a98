"""What the figures share: colours, labels and axes."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from explorer.reports.document import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

INK, GREY, ALARM = "#1d2329", "#a4abb3", "#b3261e"
# Okabe and Ito's palette, made for readers with any common colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b6b6b")
MARKERS = "osD^vP"


def shortened(name: str, most: int = 64) -> str:
    name = printable(name)
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-(most // 2) :]}"


def plain_log_ticks(axis: "Axis", low: float, high: float) -> None:
    """Label a logarithmic axis with ordinary decimals, at as many round values as fit."""
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for steps in ((1, 1.5, 2, 3, 4, 5, 7), (1, 2, 5), (1, 3), (1,)):
        ticks = [tick for decade in decades for step in steps if low <= (tick := step * 10.0**decade) <= high]
        if len(ticks) <= 8:
            break
    ticks = ticks[:: 1 + len(ticks) // 10]
    axis.set_ticks(ticks, [f"{tick:,.0f}" if tick >= 100 else f"{tick:.10f}".rstrip("0").rstrip(".") for tick in ticks])
    axis.set_ticks([], minor=True)


def whole_ticks(axis: "Axis") -> None:
    from matplotlib.ticker import MaxNLocator

    axis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def legend_below(axes: "Axes", handles: Sequence[Any], labels: Sequence[str], columns: int = 1) -> None:
    axes.figure.legend(handles, labels, loc="outside lower center", ncols=columns)
