"""A real linearized system beside its count, as both rank guards report it."""

import math
from typing import NamedTuple

_LOG2_TOLERATED = 0.5


class Shrunk(NamedTuple):
    """The state after `rounds` non-linear layers, in many blocks, as polynomials in `variables` elements of the key."""

    rounds: int
    variables: int
    counted: int
    rank: int

    @property
    def log2_shortfall(self) -> float:
        return math.log2(self.counted / self.rank)

    @property
    def falls_short(self) -> bool:
        return self.log2_shortfall > _LOG2_TOLERATED

    def describe(self, elements: str) -> str:
        return (
            f"after {self.rounds} rounds, with {self.variables} key {elements} unknown, the real system has rank "
            f"{self.rank} where {self.counted} is counted"
        )
