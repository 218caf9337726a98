"""What the bit-level and word-level models of trails have in common."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from analysis.solvers.model import Model, Solution

Kind = Literal["differential", "linear"]
TrailPattern = Sequence[Sequence[tuple[Hashable, Sequence[int]]]]  # by round, each constraint's type and wires


class Charge(NamedTuple):
    """A literal that is true where this much weight is due, and the whole units that it adds to the solver's cost."""

    literal: int
    weight: float = 1
    units: int = 1


@dataclass(frozen=True)
class Encoding:
    """The solutions of `model` are the trails that are not zero."""

    model: Model
    charges: list[list[Charge]]  # for each round
    inputs: list[int]
    outputs: list[int]
    shape: TrailPattern
    describe: Callable[[Solution], dict[str, Any]]
    end_bits: float = 1.0  # log2 of the values that one of `inputs` or `outputs` stands for
    loose: str = ""  # why the model may have more solutions than the linear layers allow

    def weigh(self, solution: Solution) -> tuple[float, list[int]]:
        """A trail's weight, and literals that are all true only in trails that weigh at least as much."""
        paid = [charge for due in self.charges for charge in due if solution[charge.literal]]
        return sum(charge.weight for charge in paid), [charge.literal for charge in paid]


def embeds(short: TrailPattern, long: TrailPattern, offset: int) -> bool:
    """Whether the rounds of `long` from `offset` on hold all constraints of `short`, on renamed wires."""
    names: dict[int, int] = {}
    for number, (steps, others) in enumerate(zip(short, long[offset:], strict=False), 1):
        if len(steps) > len(others) or (len(steps) < len(others) and number < len(short)):
            return False
        for (kind, wires), (other_kind, other_wires) in zip(steps, others, strict=False):
            if kind != other_kind or len(wires) != len(other_wires):
                return False
            if any(names.setdefault(wire, other) != other for wire, other in zip(wires, other_wires, strict=True)):
                return False
    return len(set(names.values())) == len(names)
