"""Distinguishers, from solver models that are generated from a design's circuit."""

from functools import partial

from analysis.degree import cube, integral
from analysis.finding import Checks
from analysis.solvers.runner import SolverCheck, needs_block_cipher
from analysis.trails import impossible
from analysis.trails import search as trails

# A block cipher meets the first six, and a stream cipher three at most. Their default limits add up to 70 seconds.
CHECKS: Checks = {
    check.name: check
    for check in (
        SolverCheck("active-sboxes", partial(trails.search, kind=None), partial(trails.objection, kind=None), 6),
        SolverCheck(
            "differential",
            partial(trails.search, kind="differential"),
            partial(trails.objection, kind="differential"),
            20,
        ),
        SolverCheck("linear", partial(trails.search, kind="linear"), partial(trails.objection, kind="linear"), 10),
        SolverCheck("impossible-differential", partial(impossible.search, kind="differential"), needs_block_cipher, 7),
        SolverCheck("zero-correlation", partial(impossible.search, kind="linear"), needs_block_cipher, 7),
        SolverCheck("integral", integral.search, needs_block_cipher, 20),
        SolverCheck("cube", cube.search, cube.objection, 20),
    )
}
