"""What the bit-level and word-level models of trails have in common."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from analysis.solvers.model import Model, Solution

Kind = Literal["differential", "linear"]
TrailPattern = Sequence[
    Sequence[tuple[Hashable, Sequence[int]]]
]  # for each round, each constraint's type and its wires


@dataclass(frozen=True)
class Encoding:
    """The solutions of `model` are the trails that are not zero.

    The cost of a trail is the number of true literals in `costs`, which has a list for each round. `weigh` gives the
    trail's true weight, which is more than its cost where weights are not whole numbers, and some literals that are
    all true only in trails that weigh at least as much.
    """

    model: Model
    costs: list[list[int]]
    inputs: list[int]
    outputs: list[int]
    shape: TrailPattern
    describe: Callable[[Solution], dict[str, Any]]
    weigh: Callable[[Solution], tuple[float, list[int]]]
    end_bits: float = 1.0  # log2 of the values that one of `inputs` or `outputs` stands for
    loose: str = ""  # why the model may have more solutions than the linear layers allow


def plain(weight: float) -> int | float:
    """A whole weight as an integer, and any other to four places."""
    return round(weight) if abs(weight - round(weight)) < 1e-9 else round(weight, 4)


def positions(solution: Solution, literals: Sequence[int]) -> list[int]:
    return [place for place, literal in enumerate(literals) if solution[literal]]


def only(literals: list[int], place: int) -> list[int]:
    """The assumptions under which one of the literals is true and the others are false."""
    return [literal if index == place else -literal for index, literal in enumerate(literals)]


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
