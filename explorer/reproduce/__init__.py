"""Five papers' tables and figures, rerun. `printed` holds what they print: their parameters, and results to compare."""

import importlib

from explorer.reproduce.bench import Bench
from explorer.reproduce.rows import Reproduction


def reproduce(paper: str, bench: Bench) -> Reproduction:
    """`paper` is the name of a module of `papers`."""
    module = importlib.import_module(f"{__name__}.papers.{paper}")
    return Reproduction(paper, module.printed.SOURCE, module.printed.MACHINE, module.exhibits(bench))
