"""The attacks on a design: as rows, and as a picture that sets each class against the level, round by round."""

import math
from typing import TYPE_CHECKING, NamedTuple

from analysis.evidence import MODELS
from explorer.reports import wording
from explorer.reports.axes import ALARM, COLOURS, GREY, INK, MARKERS, legend_below, whole_ticks
from explorer.reports.document import Figure, Row
from explorer.reports.numbers import power_of_two
from explorer.reports.sections.margins import by_the_rule, furthest_attacks, level_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HEIGHT = 3.0  # of the plot, as a multiple of the level


class Point(NamedTuple):
    attack: str
    rounds: int
    log2_time: float
    within_limits: bool  # Whether the attacker has the data and the powers that it takes.


def _name(finding: Row) -> str:
    return wording.check_name(finding["details"].get("attack_class") or finding["check"])


def _full_name(finding: Row) -> str:
    """The check, as the sentence on the margin calls it, and the class of attack if the check has several."""
    check, name = wording.check_name(finding["check"]), _name(finding)
    return check if name == check else f"{check.removesuffix(' attacks')}: {name}"


def _allowed(finding: Row, analysis: Row) -> bool:
    return MODELS.index(finding["model"] or MODELS[0]) <= MODELS.index(analysis["model"])


def _whether_it_counts(finding: Row, analysis: Row) -> str:
    if finding["counted"]:
        return "yes"
    if not _allowed(finding, analysis):
        return f"no: needs {finding['model'].replace('-', ' ')}s"
    if (finding["log2_data"] or 0) > analysis["log2_data_limit"]:
        return "no: too much data"
    return "no: too slow" if (finding["log2_time"] or finding["log2_data"] or 0) >= level_of(analysis) else "no"


def attack_rows(analysis: Row) -> list[Row]:
    """Every attack that was found or published, from the most rounds to the fewest, and from the cheapest."""
    attacks = [
        (_full_name(each), each["reach"], each["log2_time"], each["log2_data"], _whether_it_counts(each, analysis))
        for each in analysis["findings"]
        if each["reach"]
    ]
    if best := analysis["published_attack"]:
        attacks.append(("the best published attack", best["rounds"], best["log2_time"], best["log2_data"], "yes"))
    if analysis["rounds_attacked"] and furthest_attacks(analysis) == [rule := by_the_rule(analysis)]:
        attacks.append((rule, min(analysis["rounds_attacked"], analysis["rounds"]), None, None, "yes, out of caution"))

    def cost(log2: float | None) -> str:
        return "" if log2 is None else power_of_two(round(log2, 1))

    return [
        {"attack": name, "rounds": rounds, "time": cost(time), "blocks": cost(data), "counts": counts}
        for name, rounds, time, data, counts in sorted(dict.fromkeys(attacks), key=lambda a: (-a[1], a[2] or 0))
    ]


def attack_points(analysis: Row, portrait: Row | None) -> list[Point]:
    """The cheapest attack of each class on each number of rounds, within the limits if any is."""
    level, best = level_of(analysis), dict[tuple[str, int], Point]()
    by_round = portrait["findings"] if portrait else []
    redone = {each["check"] for each in by_round}
    for each in (*by_round, *(each for each in analysis["findings"] if each["check"] not in redone)):
        if not each["reach"]:
            continue
        data = each["log2_data"] or 0.0
        time = data if each["log2_time"] is None else each["log2_time"]
        within = each["counted"] or (time >= level and _allowed(each, analysis) and data <= analysis["log2_data_limit"])
        name = _name(each)
        point = Point(name, each["reach"], time, within)
        known = best.get((name, point.rounds), point)
        best[name, point.rounds] = min(known, point, key=lambda p: (not p.within_limits, p.log2_time))
    return sorted(best.values())


def _draw(axes: "Axes", analysis: Row, points: list[Point]) -> None:
    level, rounds = level_of(analysis), analysis["rounds"]
    top, curves = _HEIGHT * level, dict[str, list[Point]]()
    for point in points:
        curves.setdefault(point.attack, []).append(point)
    legend = {}
    for index, (name, curve) in enumerate(curves.items()):
        colour, marker = COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)]
        visible = any(each.log2_time <= top for each in curve)
        axes.plot([each.rounds for each in curve], [each.log2_time for each in curve], color=colour, linewidth=1)
        for each in curve:
            face = colour if each.within_limits else "white"
            axes.plot(each.rounds, each.log2_time, marker, color=colour, markerfacecolor=face, markersize=4.5)
        label = name if visible else f"{name} (over {top:.0f})"
        legend[label] = axes.plot([], [], marker, color=colour, markersize=4.5)[0]
    if (published := analysis["published_attack"]) and published["log2_time"] is not None:
        place = min(published["rounds"], rounds), published["log2_time"]
        legend["best published"] = axes.plot(*place, "*", color=INK, markersize=8)[0]
    last = max(1.12 * rounds, *(each.rounds for each in points))
    room = max(0.4, 0.04 * last)
    axes.axhspan(0, level, color=ALARM, alpha=0.07, linewidth=0)
    axes.axhline(level, color=ALARM, linewidth=0.8)
    axes.axvline(rounds, color=GREY, linewidth=0.8, linestyle="--")
    axes.annotate("all rounds", (rounds, 0), (3, 3), textcoords="offset points", size=9)
    if (analysis["margin_rounds"] or 0) > 0:
        attacked, height = analysis["rounds_attacked"], level / 5
        arrow = {"arrowstyle": "<->", "linewidth": 0.8, "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", (attacked, height), (rounds, height), arrowprops=arrow)
        axes.annotate(
            "margin", ((attacked + rounds) / 2, height), (0, 3), textcoords="offset points", ha="center", size=9
        )
    axes.annotate(
        "security level", (last + room, level), (-2, -10), textcoords="offset points", ha="right", color=ALARM, size=9
    )
    axes.set(xlim=(1 - room, last + room), ylim=(0, top), xlabel="Rounds attacked", ylabel="Time of the attack (log2)")
    axes.set_yticks([round(level * step) for step in range(int(_HEIGHT) + 1)])
    whole_ticks(axes.xaxis)
    legend_below(axes, list(legend.values()), list(legend), _legend_columns(points))


def _legend_columns(points: list[Point]) -> int:
    return 3 if max(len(each.attack) for each in points) <= 16 else 2


def attack_figures(name: str, analysis: Row | None, portrait: Row | None) -> list[Figure]:
    """One figure, or none if no attack has a cost."""
    if not analysis or not (points := attack_points(analysis, portrait)):
        return []
    caption = (
        "What each class of attack costs, round by round. A filled point below the red line breaks that many rounds; "
        "a hollow one needs more data than the limit, or chosen texts that the design's claim excludes."
    )
    lines = math.ceil((1 + len({each.attack for each in points})) / _legend_columns(points))
    rows = [{"design": analysis["design"], **each._asdict()} for each in points]
    return [Figure(name, caption, lambda axes: _draw(axes, analysis, points), 2.7 + 0.18 * lines, rows)]
