"""Models that any of the solvers takes, and what a solver answers.

Variables are numbered from 1. A literal is a 0/1 variable v, or -v for its negation. A solver that meets its deadline
raises OutOfTime, so that a limit cannot be mistaken for the answer "there is no solution".
"""

import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

TRUE, FALSE = 1, -1
Row = tuple[Mapping[int, int], int]  # the sum of coefficient·variable is at least the bound


class OutOfTime(Exception):
    """The deadline came before the answer."""


@dataclass(frozen=True)
class Deadline:
    moment: float  # on the monotonic clock, which child processes share

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(time.monotonic() + seconds)

    def left(self) -> float:
        """The seconds that remain. Raises OutOfTime if none do."""
        seconds = self.moment - time.monotonic()
        if seconds <= 0:
            raise OutOfTime
        return seconds

    def share(self, fraction: float) -> "Deadline":
        return Deadline.after(fraction * (self.moment - time.monotonic()))


class Model:
    """Clauses, parities and linear inequalities. A model may grow between calls to its solver."""

    def __init__(self) -> None:
        self.variables = 1
        self.integers: dict[int, int] = {}  # the largest value of each variable that is not 0/1
        self.clauses: list[list[int]] = [[TRUE]]
        self.parities: list[tuple[list[int], bool]] = []
        self.rows: list[Row] = []

    def copy(self) -> "Model":
        other = Model()
        other.variables, other.integers = self.variables, dict(self.integers)
        other.clauses, other.parities, other.rows = list(self.clauses), list(self.parities), list(self.rows)
        return other

    def bit(self) -> int:
        self.variables += 1
        return self.variables

    def bits(self, count: int) -> list[int]:
        return [self.bit() for _ in range(count)]

    def integer(self, most: int) -> int:
        """A variable from 0 to `most`. Only the MILP solvers take these."""
        self.integers[self.bit()] = most
        return self.variables

    def clause(self, *literals: int) -> None:
        if TRUE not in literals:
            self.clauses.append([literal for literal in dict.fromkeys(literals) if literal != FALSE] or [FALSE])

    def parity(self, literals: Sequence[int], odd: bool = False) -> None:
        """An odd, or else an even, number of the literals are true."""
        odd ^= sum(literal < 0 for literal in literals) % 2 == 1
        variables = [variable for variable, count in Counter(map(abs, literals)).items() if count % 2]
        if variables:
            self.parities.append((variables, odd))
        elif odd:
            self.clause()

    def xor(self, literals: Sequence[int]) -> int:
        """A literal that equals the sum of these modulo 2."""
        terms = [literal for literal in literals if literal != FALSE]
        if len(terms) < 2:
            return terms[0] if terms else FALSE
        self.parity([*terms, self.bit()])
        return self.variables

    def any_of(self, literals: Sequence[int]) -> int:
        """A literal that is true when one or more of these are."""
        terms = [literal for literal in literals if literal != FALSE]
        if len(terms) < 2:
            return terms[0] if terms else FALSE
        result = self.bit()
        self.clause(-result, *terms)
        for term in terms:
            self.clause(-term, result)
        return result

    def at_least(self, terms: Iterable[tuple[int, int]], bound: int) -> None:
        """The sum over (coefficient, literal or integer variable) is at least `bound`."""
        self.rows.append(row(terms, bound))


def row(terms: Iterable[tuple[int, int]], bound: int) -> Row:
    coefficients: Counter[int] = Counter()
    for coefficient, literal in terms:
        coefficients[abs(literal)] += coefficient if literal > 0 else -coefficient
        bound -= coefficient if literal < 0 else 0
    return {variable: coefficient for variable, coefficient in coefficients.items() if coefficient}, bound


@dataclass(frozen=True)
class Solution:
    values: Sequence[int]  # by variable

    def __getitem__(self, literal: int) -> int:
        return self.values[literal] if literal > 0 else 1 - self.values[-literal]


def plain(weight: float) -> int | float:
    """A whole weight as an integer, and any other to four places."""
    return round(weight) if abs(weight - round(weight)) < 1e-9 else round(weight, 4)


def positions(solution: Solution, literals: Sequence[int]) -> list[int]:
    return [place for place, literal in enumerate(literals) if solution[literal]]


def only(literals: list[int], place: int) -> list[int]:
    """The assumptions under which one of the literals is true and the others are false."""
    return [literal if index == place else -literal for index, literal in enumerate(literals)]


@dataclass(frozen=True, eq=False)
class Cost:
    """The number of true literals in all groups.

    `floors[i, j]` is a proved lower bound on the cost of groups i to j - 1. With a group for each round of a cipher,
    these are Matsui's bounds.
    """

    groups: Sequence[Sequence[int]]
    floors: Mapping[tuple[int, int], int] = field(default_factory=dict)

    def literals(self, start: int = 0, stop: int | None = None) -> list[int]:
        return [literal for group in self.groups[start:stop] for literal in group]

    def of(self, solution: Solution) -> int:
        return sum(solution[literal] for literal in self.literals())


class Solver(ABC):
    name: str
    descends = False  # whether `descend` gives anything

    def __init__(self, model: Model) -> None:
        self.model = model

    @abstractmethod
    def solve(self, assumptions: Sequence[int], deadline: Deadline) -> Solution | None:
        """A solution in which these literals are true, or None if it is proved that there is none."""

    @abstractmethod
    def minimise(self, cost: Cost, least: int, most: int, deadline: Deadline) -> Iterator[int | Solution]:
        """Looks for the cheapest solution that costs `least` to `most`, given that none costs less than `least`.

        Yields rising lower bounds, and solutions. If it ends without OutOfTime, the last solution is the cheapest, or
        there is none in the range.
        """

    def descend(self, cost: Cost, least: int, deadline: Deadline) -> Iterator[Solution]:
        """Ever cheaper solutions, for an upper bound where `minimise` gives none on its way."""
        yield from ()
