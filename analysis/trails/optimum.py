"""The lightest trail, for one number of rounds after another.

What is proved for a window of rounds bounds each longer trail there (Matsui's bounds), provided that the trail cannot
be zero in it. That holds in a permutation, and elsewhere a solver shows it round by round.

The solvers minimise a cost in whole units, which is the weight rounded down at each S-box. Where the two differ, each
cheapest trail is weighed and ruled out in turn, until the cost alone reaches the best weight.
"""

import contextlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from analysis.solvers import open_solver
from analysis.solvers.model import Cost, Deadline, OutOfTime, Solution
from analysis.solvers.store import Record
from analysis.trails.encoding import Encoding
from analysis.trails.windows import Trails

_TOLERANCE = 1e-9
_SHARE_BEFORE_DESCENT = 0.85
_SHARE_FOR_ONE_ROUND = 0.15  # to show that no trail vanishes in it

Window = tuple[int, int]


@dataclass(frozen=True)
class Bounds:
    """`upper` is the weight of `solution`. If both bounds are infinite, there is no trail."""

    solver: str
    lower: float
    units: int = 0  # a lower bound on the solver's cost
    upper: float = math.inf
    solution: Solution | None = None

    @property
    def closed(self) -> bool:
        return self.lower >= self.upper - _TOLERANCE


class Ladder:
    """Remembers the bounds of the trails that it has solved, which must all be of one kind."""

    def __init__(self, solver: str | None, is_permutation: bool) -> None:
        self._solver, self._is_permutation = solver, is_permutation
        self._proved: dict[int, dict[bytes, Bounds]] = {}  # by the number of rounds and the key
        self._lossless: dict[bytes, bool] = {}

    def cost(self, trails: Trails, deadline: Deadline) -> Cost:
        floors = {window: known.units for window, known in self._known(trails, deadline).items() if known.units}
        floors.pop((0, trails.rounds), None)
        return Cost([[c.literal for c in due for _ in range(c.units)] for due in trails.encoding.charges], floors)

    def lower_bounds(self, trails: Trails, deadline: Deadline) -> list[float]:
        """What the windows solved so far prove for the first 0, 1, 2, ... rounds."""
        return _chained({window: known.lower for window, known in self._known(trails, deadline).items()}, trails.rounds)

    def climb(self, trails: Trails, length: int, deadline: Deadline) -> bool:
        """Solves the first window of this length and those that occur again. False if the time did not suffice."""
        keys = {window: trails.key(*window) for window in self._windows(trails, length, deadline)}
        repeats = Counter(keys.values())
        for window, key in keys.items():
            if (window[0] == 0 or repeats[key] > 1) and key not in self._proved.get(length, {}):
                *_, bounds = self.solve(trails.window(*window), deadline)
                if not bounds.closed:
                    return False
        return all(known.closed for key, known in self._proved.get(length, {}).items() if key in repeats)

    def solve(self, trails: Trails, deadline: Deadline, descend: bool = False) -> Iterator[Bounds]:
        """Yields the bounds as they improve, and ends when they meet or at the deadline.

        With `descend`, the last part of the time goes to finding any good trail, if none is known by then.
        """
        encoding, cost = trails.encoding, self.cost(trails, deadline)
        record = Record(encoding.model, "lightest trail", encoding.charges, self._solver, self._is_permutation)
        stored = _restored(record, encoding) or Bounds("", 0)
        units = max(stored.units, int(_chained(cost.floors, trails.rounds)[-1]))
        start = replace(stored, lower=max(stored.lower, self.lower_bounds(trails, deadline)[-1]), units=units)
        for bounds in [start] if stored.closed else self._improve(trails, cost, start, deadline, descend):
            self._proved.setdefault(trails.rounds, {})[trails.key(0, trails.rounds)] = bounds
            if bounds != stored:
                _store(record, stored := bounds)
            yield bounds

    def _improve(
        self, trails: Trails, cost: Cost, bounds: Bounds, deadline: Deadline, descend: bool
    ) -> Iterator[Bounds]:
        encoding, model = trails.encoding, trails.encoding.model.copy()
        solver = open_solver(model, self._solver, prefer_milp=trails.truncated)
        least, cheapest = bounds.units, len(cost.literals())  # of the trails that are left, and of those ruled out
        yield (bounds := replace(bounds, solver=solver.name))
        proving = deadline.share(_SHARE_BEFORE_DESCENT) if descend and solver.descends else deadline

        def raised(lower: float) -> Bounds:
            lower = min(max(lower, bounds.lower), bounds.upper)
            return replace(bounds, solver=solver.name, lower=lower, units=min(least, cheapest))

        with contextlib.suppress(OutOfTime):
            while not bounds.closed:
                most = math.ceil(min(bounds.upper - _TOLERANCE, len(cost.literals()) + 1)) - 1
                found = None
                for news in solver.minimise(cost, least, most, proving):
                    if isinstance(news, Solution):
                        found, bounds = news, _with(bounds, encoding, news)
                    else:
                        least = news
                    yield (bounds := raised(least))
                if found:
                    least = cost.of(found)
                    cheapest = min(cheapest, least)
                    model.clause(*(-literal for literal in encoding.weigh(found)[1]))
                yield (bounds := raised(least if found else math.inf))
        if descend and not bounds.solution:
            with contextlib.suppress(OutOfTime):
                for solution in solver.descend(cost, least, deadline):
                    yield (bounds := _with(bounds, encoding, solution))

    def _known(self, trails: Trails, deadline: Deadline) -> dict[Window, Bounds]:
        return {
            window: known
            for length, proved in self._proved.items()
            for window in self._windows(trails, length, deadline)
            if (known := proved.get(trails.key(*window)))
        }

    def _windows(self, trails: Trails, length: int, deadline: Deadline) -> Iterator[Window]:
        """Those in which no trail is zero. A difference is not zero at the start, and a mask is not at the end."""
        for passed in range(trails.rounds - length + 1):
            start = passed if trails.kind == "differential" else trails.rounds - length - passed
            if passed and not self._is_lossless(
                trails, start - 1 if trails.kind == "differential" else start + length, deadline
            ):
                return
            yield start, start + length

    def _is_lossless(self, trails: Trails, number: int, deadline: Deadline) -> bool:
        """Whether it is shown that no trail vanishes in the round after `number`."""
        if self._is_permutation:
            return True
        key = trails.key(number, number + 1)
        if key not in self._lossless:
            self._lossless[key], encoding = False, trails.window(number, number + 1).encoding
            zero = [-literal for literal in (encoding.outputs if trails.kind == "differential" else encoding.inputs)]
            with contextlib.suppress(OutOfTime):
                solver = open_solver(encoding.model.copy())
                self._lossless[key] = not solver.solve(zero, deadline.share(_SHARE_FOR_ONE_ROUND))
        return self._lossless[key]


def _with(bounds: Bounds, encoding: Encoding, solution: Solution) -> Bounds:
    weight = encoding.weigh(solution)[0]
    return replace(bounds, upper=weight, solution=solution) if weight < bounds.upper else bounds


def _chained(floors: Mapping[Window, float], rounds: int) -> list[float]:
    """The best lower bounds on the first 0, 1, 2, ... rounds, from floors that do not overlap."""
    best: list[float] = [0] * (rounds + 1)
    ending = defaultdict[int, list[int]](list)
    for start, stop in floors:
        ending[stop].append(start)
    for stop in range(1, rounds + 1):
        best[stop] = max([best[stop - 1], *(best[start] + floors[start, stop] for start in ending[stop])])
    return best


def _store(record: Record, bounds: Bounds) -> None:
    ones = bounds.solution and [variable for variable, value in enumerate(bounds.solution.values) if value]
    record.write({"solver": bounds.solver, "lower": bounds.lower, "units": bounds.units, "ones": ones})


def _restored(record: Record, encoding: Encoding) -> Bounds | None:
    if (stored := record.read()) is None:
        return None
    bounds, ones = Bounds(stored["solver"], stored["lower"], stored["units"]), set(stored["ones"] or ())
    values = [variable in ones for variable in range(encoding.model.variables + 1)]
    return _with(bounds, encoding, Solution(values)) if ones else bounds
