"""The lightest trail, for one number of rounds after another.

What is proved for fewer rounds bounds each window of a longer trail (Matsui's bounds). That is used only in a
permutation, where a trail is nowhere zero, and only where the shorter model is found again inside the longer one.

The solvers minimise a cost in whole units, which is the weight rounded down at each S-box. Where the two differ, each
cheapest trail is weighed and ruled out in turn, until the cost alone reaches the best weight.
"""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from analysis.solvers import open_solver
from analysis.solvers.model import Cost, Deadline, OutOfTime, Solution
from analysis.trails.encoding import Encoding, TrailPattern, embeds

_TOLERANCE = 1e-9
_SHARE_BEFORE_DESCENT = 0.85


@dataclass(frozen=True)
class Bounds:
    """`upper` is the weight of `solution`. If both bounds are infinite, there is no trail."""

    solver: str
    lower: float
    upper: float = math.inf
    solution: Solution | None = None

    @property
    def closed(self) -> bool:
        return self.lower >= self.upper - _TOLERANCE


class Ladder:
    """Remembers the bounds of the models that it has solved."""

    def __init__(self, solver: str | None, prefer_milp: bool, is_permutation: bool) -> None:
        self._solver, self._prefer_milp, self._is_permutation = solver, prefer_milp, is_permutation
        self._proved: dict[int, tuple[TrailPattern, int]] = {}

    def cost(self, encoding: Encoding) -> Cost:
        rounds = len(encoding.charges)
        floors = {
            (start, start + length): floor
            for length, (shape, floor) in self._proved.items()
            for start in range(rounds - length + 1)
            if floor and length < rounds and self._is_permutation and embeds(shape, encoding.shape, start)
        }
        return Cost([[c.literal for c in due for _ in range(c.units)] for due in encoding.charges], floors)

    def solve(self, encoding: Encoding, deadline: Deadline, descend: bool = False) -> Iterator[Bounds]:
        """Yields the bounds as they improve, and ends when they meet or at the deadline.

        With `descend`, the last part of the time goes to finding any good trail, if none is known by then.
        """
        cost, model = self.cost(encoding), encoding.model.copy()
        solver = open_solver(model, self._solver, self._prefer_milp)
        least, cheapest = _chained(cost), len(cost.literals())
        bounds = Bounds(solver.name, least)
        yield bounds
        proving = deadline.share(_SHARE_BEFORE_DESCENT) if descend and solver.descends else deadline
        with contextlib.suppress(OutOfTime):
            while not bounds.closed:
                most = math.ceil(min(bounds.upper - _TOLERANCE, len(cost.literals()) + 1)) - 1
                found = None
                for news in solver.minimise(cost, least, most, proving):
                    if isinstance(news, Solution):
                        found, bounds = news, _with(bounds, encoding, news)
                    else:
                        least = news
                    yield (bounds := replace(bounds, solver=solver.name, lower=min(least, bounds.upper)))
                if found:
                    least = cost.of(found)
                    cheapest = min(cheapest, least)
                    model.clause(*(-literal for literal in encoding.weigh(found)[1]))
                bounds = replace(bounds, solver=solver.name, lower=min(least, bounds.upper) if found else bounds.upper)
                yield bounds
        self._proved[len(encoding.charges)] = encoding.shape, min(least, cheapest)
        if descend and not bounds.solution:
            with contextlib.suppress(OutOfTime):
                for solution in solver.descend(cost, least, deadline):
                    yield (bounds := _with(bounds, encoding, solution))


def _with(bounds: Bounds, encoding: Encoding, solution: Solution) -> Bounds:
    weight = encoding.weigh(solution)[0]
    return replace(bounds, upper=weight, solution=solution) if weight < bounds.upper else bounds


def _chained(cost: Cost) -> int:
    """The best lower bound from floors that do not overlap."""
    best = [0]
    for stop in range(1, len(cost.groups) + 1):
        best.append(max(best[start] + cost.floors.get((start, stop), 0) for start in range(stop)))
    return best[-1]
