"""Parities, inequalities and costs as clauses."""

from collections.abc import Iterator, Sequence
from itertools import product

from analysis.solvers.model import FALSE, TRUE, Cost, Model, Row

_PARITY_WIDTH = 4  # longer parities are cut into pieces of this many variables


def parity_clauses(model: Model, variables: Sequence[int], odd: bool) -> Iterator[list[int]]:
    pending = list(variables)
    while len(pending) > _PARITY_WIDTH:
        partial = model.bit()
        yield from parity_clauses(model, [*pending[: _PARITY_WIDTH - 1], partial], False)
        pending = [*pending[_PARITY_WIDTH - 1 :], partial]
    for signs in product((1, -1), repeat=len(pending)):
        if signs.count(-1) % 2 != odd:
            yield [sign * variable for sign, variable in zip(signs, pending, strict=True)]


def row_clauses(model: Model, row: Row) -> list[list[int]]:
    """An inequality over 0/1 variables limits how many of its terms fall short of their largest value."""
    coefficients, bound = row
    if any(variable in model.integers for variable in coefficients):
        raise ValueError("a SAT solver takes no integer variables")
    short = [-v if c > 0 else v for v, c in coefficients.items() for _ in range(abs(c))]
    slack = sum(c for c in coefficients.values() if c > 0) - bound
    if slack < 0:
        return [[FALSE]]
    clauses: list[list[int]] = []
    count = _count(model, clauses, short, slack + 1)
    return clauses + [[-literal] for literal in count[slack + 1 :]]


def cost_counter(model: Model, cost: Cost, most: int) -> list[int]:
    """Adds a counter to the model. To assume `-result[w + 1]` limits the cost to w, for any w up to `most`.

    The counter adds the groups one by one, so a floor links two of its partial sums by binary clauses.
    """
    sums = [[TRUE]]
    for group in cost.groups:
        sums.append(_add(model, model.clauses, sums[-1], _count(model, model.clauses, group, most + 1), most + 1))
    for (start, stop), floor in cost.floors.items():
        for value, literal in enumerate(sums[start] if floor else ()):
            if value + floor < len(sums[stop]) or len(sums[stop]) == most + 2:
                model.clause(-literal, sums[stop][min(value + floor, most + 1)])
    return sums[-1] + [FALSE] * (most + 2 - len(sums[-1]))


def _count(model: Model, clauses: list[list[int]], literals: Sequence[int], cap: int) -> list[int]:
    """A totalizer: result[k] is forced when k or more of the literals are true, for k up to `cap`."""
    if len(literals) < 2:
        return [TRUE, *literals]
    half = len(literals) // 2
    left, right = (_count(model, clauses, part, cap) for part in (literals[:half], literals[half:]))
    return _add(model, clauses, left, right, cap)


def _add(model: Model, clauses: list[list[int]], left: list[int], right: list[int], cap: int) -> list[int]:
    if len(left) == 1 or len(right) == 1:
        return max(left, right, key=len)
    total = [TRUE, *model.bits(min(len(left) + len(right) - 2, cap))]
    for i, a in enumerate(left):
        for j, b in enumerate(right[: len(total) - i]):
            if i or j:
                clauses.append([-a, -b, total[i + j]] if i and j else [-(a if i else b), total[i + j]])
    return total
