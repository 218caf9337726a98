"""CaDiCaL and CryptoMiniSat. Both keep what they have learnt from one question to the next."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

from analysis.solvers.cnf import cost_counter, parity_clauses, row_clauses
from analysis.solvers.model import Cost, Deadline, Model, Solution, Solver

_COUNTER_HEADROOM = 10
_CONFLICTS_BETWEEN_LOOKS_AT_THE_CLOCK = 10_000  # for a model of up to 2000 variables; fewer for a larger one


class SatSolver(Solver):
    descends = True

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._loaded = (0, 0, 0)
        self._counters: dict[Cost, list[int]] = {}

    def solve(self, assumptions: Sequence[int], deadline: Deadline) -> Solution | None:
        deadline.left()
        model, (clauses, parities, rows) = self.model, self._loaded
        self._add_clauses(model.clauses[clauses:])
        for variables, odd in model.parities[parities:]:
            self._add_parity(variables, odd)
        for row in model.rows[rows:]:
            self._add_clauses(row_clauses(model, row))
        self._loaded = len(model.clauses), len(model.parities), len(model.rows)
        values = self._search(list(assumptions), deadline)
        return None if values is None else Solution(values + [0] * (model.variables + 1 - len(values)))

    def minimise(self, cost: Cost, least: int, most: int, deadline: Deadline) -> Iterator[int | Solution]:
        for limit in range(least, min(most, len(cost.literals())) + 1):
            if solution := self._within(cost, limit, deadline):
                yield solution
                return
            yield limit + 1

    def descend(self, cost: Cost, least: int, deadline: Deadline) -> Iterator[Solution]:
        solution = self.solve([], deadline)
        while solution:
            yield solution
            above = cost.of(solution) - least
            solution = self._within(cost, least + above * 3 // 4, deadline) if above > 0 else None

    def _within(self, cost: Cost, limit: int, deadline: Deadline) -> Solution | None:
        if len(self._counters.get(cost, ())) < limit + 2:
            self._counters[cost] = cost_counter(self.model, cost, limit + _COUNTER_HEADROOM)
        return self.solve([-self._counters[cost][limit + 1]], deadline)

    @abstractmethod
    def _add_clauses(self, clauses: list[list[int]]) -> None: ...

    @abstractmethod
    def _add_parity(self, variables: list[int], odd: bool) -> None: ...

    @abstractmethod
    def _search(self, assumptions: list[int], deadline: Deadline) -> list[int] | None:
        """The values by variable, or None for a proof that there are none."""


class Cadical(SatSolver):
    """CaDiCaL has no time limit and ignores `interrupt`, so it runs on budgets of conflicts."""

    name = "cadical"

    def __init__(self, model: Model) -> None:
        from pysat.solvers import Cadical195

        super().__init__(model)
        self._solver = Cadical195()

    def _add_clauses(self, clauses: list[list[int]]) -> None:
        for clause in clauses:
            self._solver.add_clause(clause)

    def _add_parity(self, variables: list[int], odd: bool) -> None:
        self._add_clauses(list(parity_clauses(self.model, variables, odd)))

    def _search(self, assumptions: list[int], deadline: Deadline) -> list[int] | None:
        while True:
            self._solver.conf_budget(
                max(500, _CONFLICTS_BETWEEN_LOOKS_AT_THE_CLOCK * 2000 // max(2000, self.model.variables))
            )
            answer = self._solver.solve_limited(assumptions)
            if answer is not None:
                return [0] + [literal > 0 for literal in self._solver.get_model()] if answer else None
            deadline.left()


class CryptoMiniSat(SatSolver):
    """CryptoMiniSat takes parities as they are. Its limit counts processor time, so it gets the time in halves."""

    name = "cryptominisat"

    def __init__(self, model: Model) -> None:
        import pycryptosat

        super().__init__(model)
        self._solver = pycryptosat.Solver(threads=1)

    def _add_clauses(self, clauses: list[list[int]]) -> None:
        self._solver.add_clauses(clauses)

    def _add_parity(self, variables: list[int], odd: bool) -> None:
        self._solver.add_xor_clause(variables, odd)

    def _search(self, assumptions: list[int], deadline: Deadline) -> list[int] | None:
        last = max(map(abs, assumptions), default=0)
        if last > self._solver.nb_vars():  # it refuses to assume a variable that is in no clause
            self._solver.add_clause([last, -last])
        while True:
            answer, values = self._solver.solve(assumptions, time_limit=deadline.left() / 2 + 0.05)
            if answer is not None:
                return [bool(value) for value in values] if answer else None
