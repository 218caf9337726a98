"""SAT and MILP solvers behind one interface."""

import importlib.util

from analysis.solvers.milp import Gurobi, Highs
from analysis.solvers.model import Model, Solver
from analysis.solvers.sat import Cadical, CryptoMiniSat
from fhe_common.errors import InputError, unknown

SOLVERS: dict[str, type[Cadical | CryptoMiniSat | Gurobi | Highs]] = {
    "cadical": Cadical,
    "cryptominisat": CryptoMiniSat,
    "gurobi": Gurobi,
    "highs": Highs,
}
_DENSE = 32  # with this many parities of this length, Gaussian elimination pays


def check_solver(name: str | None) -> None:
    if name is not None and name not in SOLVERS:
        raise unknown("solver", name, SOLVERS)
    if name == Gurobi.name and importlib.util.find_spec("gurobipy") is None:
        raise InputError('Gurobi is not installed; run pip install ".[gurobi]" in the project, or use the solver highs')


def open_solver(model: Model, name: str | None = None, prefer_milp: bool = False) -> Solver:
    """The named solver if it can take the model, else the one that suits the model."""
    if name is not None and (not model.integers or issubclass(SOLVERS[name], Highs)):
        return SOLVERS[name](model)
    if prefer_milp or model.integers:
        return Gurobi(model)
    if sum(len(variables) >= _DENSE for variables, _ in model.parities) >= _DENSE:
        return CryptoMiniSat(model)
    return Cadical(model)
