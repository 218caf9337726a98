"""Models as LP and DIMACS files, for other solvers."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from analysis.solvers.cnf import cost_counter, parity_clauses, row_clauses
from analysis.solvers.milp import Program, program
from analysis.solvers.model import Cost, Model
from fhe_common.errors import InputError
from fhe_common.files import write_files

_TERMS_PER_LINE = 12


def export(
    model: Model, stem: Path, assumptions: Sequence[int] = (), cost: Cost | None = None, limit: int = 0
) -> list[str]:
    """Writes STEM.lp, which minimises the cost, and STEM.cnf, which asks for a cost of at most `limit`.

    A model with integer variables has no DIMACS form. Returns the names of the files.
    """
    texts = {f"{stem.name}.lp": _lp(program(model, cost or Cost([]), assumptions))}
    if not model.integers:
        texts[f"{stem.name}.cnf"] = _dimacs(model.copy(), assumptions, cost, limit)
    try:
        write_files({stem.parent / name: "\n".join(lines) + "\n" for name, lines in texts.items()})
    except OSError as error:
        raise InputError(f"cannot write the models to {stem.parent}: {error.strerror}; name another folder") from None
    return list(texts)


def _lp(problem: Program) -> Iterator[str]:
    yield from ("Minimize", f" cost: {_sum(problem.objective)}", "Subject To")
    for index, (terms, bound) in enumerate(problem.rows):
        yield f" c{index}: {_sum(terms)} >= {bound}"
    variables = range(1, len(problem.largest))
    yield "Bounds"
    yield from (f" 0 <= x{variable} <= {problem.largest[variable]}" for variable in variables)
    yield "General"
    yield from (f" x{variable}" for variable in variables)
    yield "End"


def _sum(terms: Mapping[int, int]) -> str:
    parts = [f"{'-' if coefficient < 0 else '+'} {abs(coefficient)} x{v}" for v, coefficient in terms.items()]
    return "\n   ".join(" ".join(parts[i : i + _TERMS_PER_LINE]) for i in range(0, len(parts), _TERMS_PER_LINE))


def _dimacs(model: Model, assumptions: Sequence[int], cost: Cost | None, limit: int) -> Iterator[str]:
    if cost:
        model.clause(-cost_counter(model, cost, limit)[limit + 1])
        yield f"c satisfiable if and only if a solution costs at most {limit}"
    clauses = model.clauses + [[literal] for literal in assumptions]
    clauses += [clause for variables, odd in model.parities for clause in parity_clauses(model, variables, odd)]
    clauses += [clause for row in model.rows for clause in row_clauses(model, row)]
    yield f"p cnf {model.variables} {len(clauses)}"
    yield from (" ".join(map(str, [*clause, 0])) for clause in clauses)
