"""The Pareto front in three objectives."""

from bisect import bisect_right
from collections.abc import Sequence

Point = tuple[float, float, float]


def pareto_front(points: Sequence[Point]) -> list[bool]:
    """For each point, whether no other is as low in every coordinate and lower in one.

    In sorted order only earlier points can dominate. Those kept so far form a staircase in the last two coordinates.
    """
    front: set[Point] = set()
    seconds: list[float] = []  # rising
    thirds: list[float] = []  # falling
    for point in sorted(set(points)):
        _, y, z = point
        start = end = bisect_right(seconds, y)
        if start and thirds[start - 1] <= z:
            continue
        front.add(point)
        while end < len(thirds) and thirds[end] >= z:
            end += 1
        seconds[start:end], thirds[start:end] = [y], [z]
    return [point in front for point in points]
